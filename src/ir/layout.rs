//! Sizes, alignments and offsets, from the module's `target datalayout`.

use super::{Compound, Kind, Module, Type};

/// Where a type's bytes lie in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    size: u64,
    align: u64,
    /// Of each field of a struct.
    offsets: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
struct PointerSpec {
    address_space: u32,
    width: u32,
    align: u64,
    index_width: u32,
}

/// A parsed `target datalayout` string.
#[derive(Clone, Debug)]
pub struct DataLayout {
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// The integer widths that the target computes in.
    pub legal_widths: Vec<u32>,
    /// The address spaces of allocas, globals and code.
    pub(super) default_spaces: [u32; 3],
    /// Sorted, so address space 0 is first.
    pointers: Vec<PointerSpec>,
    non_integral: Vec<u32>,
    /// The letter, width and alignment in bytes of each `i`, `f`, `v` and `a` entry. They are sorted.
    alignments: Vec<(char, u64, u64)>,
}

impl Default for DataLayout {
    fn default() -> DataLayout {
        DataLayout {
            big_endian: false,
            legal_widths: Vec::new(),
            default_spaces: [0; 3],
            pointers: vec![PointerSpec { address_space: 0, width: 64, align: 8, index_width: 64 }],
            non_integral: Vec::new(),
            alignments: vec![('a', 0, 1), ('i', 8, 1), ('i', 16, 2), ('i', 32, 4), ('i', 64, 4)],
        }
    }
}

/// Puts an entry into a sorted list, in place of any with the same key.
fn set_sorted<T, K: Ord>(list: &mut Vec<T>, entry: T, key: impl Fn(&T) -> K) {
    match list.binary_search_by_key(&key(&entry), &key) {
        Ok(position) => list[position] = entry,
        Err(position) => list.insert(position, entry),
    }
}

impl DataLayout {
    /// Reads a layout string, or names the part that is wrong.
    pub fn parse(text: &str) -> Result<DataLayout, String> {
        let mut layout = DataLayout::default();
        for part in text.split('-').filter(|part| !part.is_empty()) {
            layout.add(part).ok_or_else(|| format!("`{part}` is not a valid part of a data layout"))?;
        }
        Ok(layout)
    }

    fn add(&mut self, part: &str) -> Option<()> {
        let (letters, rest) = part.split_at(part.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(part.len()));
        let numbers = || -> Option<Vec<u32>> {
            rest.split(':').map(|number| if number.is_empty() { Some(0) } else { number.parse().ok() }).collect()
        };
        let bytes = |bits: u32| u64::from(bits / 8).max(1);
        match letters {
            "e" | "E" => self.big_endian = letters == "E",
            "n" => self.legal_widths = numbers()?,
            "ni" => self.non_integral.extend(&numbers()?[1..]),
            "A" | "G" | "P" => self.default_spaces["AGP".find(letters)?] = rest.parse().ok()?,
            "i" | "f" | "v" | "a" => {
                let [width, align, ..] = numbers()?[..] else { return None };
                let entry = (letters.chars().next()?, width.into(), bytes(align));
                set_sorted(&mut self.alignments, entry, |entry| (entry.0, entry.1));
            }
            _ if letters.starts_with('p') => {
                let numbers = numbers()?;
                let [address_space, width, align, ..] = numbers[..] else { return None };
                let index_width = numbers.get(4).copied().unwrap_or(width);
                if index_width == 0 || index_width > width || width > Type::MAX_WIDTH {
                    return None;
                }
                let spec = PointerSpec { address_space, width, align: bytes(align), index_width };
                set_sorted(&mut self.pointers, spec, |spec| spec.address_space);
                if letters != "p" {
                    self.non_integral.push(address_space);
                }
            }
            _ => {}
        }
        Some(())
    }

    #[inline(always)]
    fn pointer(&self, ty: Type) -> &PointerSpec {
        self.pointers.iter().find(|spec| spec.address_space == ty.address_space()).unwrap_or(&self.pointers[0])
    }

    /// The bits in a pointer.
    pub fn pointer_width(&self, pointer: Type) -> u32 {
        self.pointer(pointer).width
    }

    /// The integer type that offsets from a pointer are computed in.
    pub fn index_type(&self, pointer: Type) -> Type {
        Type::int(self.pointer(pointer).index_width)
    }

    /// Whether a pointer is just an address, as wide as its offsets.
    pub fn is_integral(&self, pointer: Type) -> bool {
        let spec = self.pointer(pointer);
        spec.width == spec.index_width && !self.non_integral.contains(&pointer.address_space())
    }

    /// The bits in a scalar or vector.
    pub fn width_of(&self, ty: Type) -> u64 {
        let lane = if ty.is_pointer() { self.pointer_width(ty) } else { ty.width() };
        u64::from(lane) * u64::from(ty.lanes().max(1))
    }

    fn listed(&self, letter: char, width: u64) -> Option<u64> {
        self.alignments.iter().find(|entry| (entry.0, entry.1) == (letter, width)).map(|entry| entry.2)
    }

    fn align_of(&self, ty: Type) -> u64 {
        let width = self.width_of(ty);
        let listed = match ty.kind() {
            _ if ty.is_vector() => self.listed('v', width),
            Kind::Pointer => Some(self.pointer(ty).align),
            Kind::Int => {
                let mut integers = self.alignments.iter().filter(|entry| entry.0 == 'i');
                integers.clone().find(|entry| entry.1 >= width).or_else(|| integers.next_back()).map(|entry| entry.2)
            }
            _ => self.listed('f', width),
        };
        listed.unwrap_or(width.div_ceil(8).next_power_of_two())
    }
}

impl Module {
    /// The distance in bytes between neighbours in an array, if the type has a fixed size.
    pub fn size_of(&self, ty: Type) -> Option<u64> {
        self.with_layout(ty, |layout| Some(layout.size))
    }

    /// The bytes that a load or store of the type touches.
    #[inline(always)]
    pub fn stored_size(&self, ty: Type) -> Option<u64> {
        match ty.kind() {
            Kind::Int | Kind::Float(_) | Kind::Pointer if !ty.is_scalable() => {
                Some(self.layout.width_of(ty).div_ceil(8))
            }
            _ => self.size_of(ty),
        }
    }

    /// The alignment in bytes that the ABI gives the type.
    pub fn align_of(&self, ty: Type) -> Option<u64> {
        self.with_layout(ty, |layout| Some(layout.align))
    }

    /// The offset in bytes of a struct's field or an array's element.
    pub fn offset_of(&self, ty: Type, index: u64) -> Option<u64> {
        if self.types.is_struct(ty) {
            return self.with_layout(ty, |layout| layout.offsets.get(index as usize).copied());
        }
        self.size_of(self.types.member(ty, index)?)?.checked_mul(index)
    }

    fn with_layout(&self, ty: Type, read: impl FnOnce(&Layout) -> Option<u64>) -> Option<u64> {
        match self.types.entry(ty) {
            Some(entry) => read(entry.layout.get_or_init(|| self.compute_layout(self.types.body(ty))).as_ref()?),
            None => read(&self.compute_layout(ty)?),
        }
    }

    fn compute_layout(&self, ty: Type) -> Option<Layout> {
        match (ty.kind(), self.types.compound(ty)) {
            _ if ty.is_scalable() => None,
            (Kind::Int | Kind::Float(_) | Kind::Pointer, _) => {
                let align = self.layout.align_of(ty);
                Some(Layout { size: self.stored_size(ty)?.next_multiple_of(align), align, offsets: Vec::new() })
            }
            (Kind::Checked, _) => self.struct_layout(&[ty.unchecked(), Type::BOOL.shaped_like(ty)], false),
            (_, Some(Compound::Struct { fields, packed })) => self.struct_layout(fields, *packed),
            (_, Some(&Compound::Array { length, element })) => Some(Layout {
                size: self.size_of(element)?.checked_mul(length)?,
                align: self.align_of(element)?,
                offsets: Vec::new(),
            }),
            _ => None,
        }
    }

    fn struct_layout(&self, fields: &[Type], packed: bool) -> Option<Layout> {
        let mut layout = Layout { size: 0, align: 1, offsets: Vec::with_capacity(fields.len()) };
        for &field in fields {
            let align = if packed { 1 } else { self.align_of(field)? };
            let offset = layout.size.checked_next_multiple_of(align)?;
            layout.offsets.push(offset);
            layout.size = offset.checked_add(self.size_of(field)?)?;
            layout.align = layout.align.max(align);
        }
        if !packed {
            layout.align = layout.align.max(self.layout.listed('a', 0)?);
        }
        layout.size = layout.size.checked_next_multiple_of(layout.align)?;
        Some(layout)
    }
}
