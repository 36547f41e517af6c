//! Reading inputs, and writing outputs whole or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use eggfold::{Error, Source};

/// How many symbolic links are followed to find the file that an output replaces.
const MAX_LINKS: usize = 40;
/// Enough to make system calls rare, and little enough to stay in the cache.
const BUFFER_BYTES: usize = 256 << 10;

fn named_file(path: Option<&Path>) -> Option<&Path> {
    path.filter(|&path| path != "-")
}

/// Reads a file, or standard input for `-` or no name.
pub fn read(path: Option<&Path>) -> Result<Source, Error> {
    if let Some(path) = named_file(path) {
        return Source::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| Error::in_file("<stdin>", format!("cannot read it: {error}")))?;
    Source::from_bytes("<stdin>", bytes)
}

/// The format that was asked for, or else the one that the output's extension names, or else the default.
pub fn format<F: ValueEnum + Default>(asked: Option<F>, output: Option<&Path>) -> F {
    asked.or_else(|| F::from_str(output?.extension()?.to_str()?, true).ok()).unwrap_or_default()
}

/// Writes a file, or standard output for `-` or no name.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<(), Error> {
    let mut output = Output::new(path);
    output.write(bytes)?;
    output.finish()
}

/// Prints a line on standard error, if anyone is there to read it.
pub fn tell(message: impl Display) {
    writeln!(io::stderr(), "{message}").unwrap_or_default();
}

/// A file, or standard output, where nothing shows until it is finished.
pub struct Output<'p> {
    path: Option<&'p Path>,
    /// The regular file to replace, at the end of any links.
    target: Option<PathBuf>,
    draft: Draft,
}

enum Draft {
    /// A file without a name in the target's folder. However the process ends, nothing is left of it.
    Unnamed(BufWriter<File>),
    InMemory(Vec<u8>),
}

impl Output<'_> {
    /// The output for a name, which may be `-` or none.
    pub fn new(path: Option<&Path>) -> Output<'_> {
        let path = named_file(path);
        let target = path.and_then(replaceable);
        let draft = match target.as_deref().and_then(|target| system::create_unnamed(folder_of(target))) {
            Some(file) => Draft::Unnamed(BufWriter::with_capacity(BUFFER_BYTES, file)),
            None => Draft::InMemory(Vec::new()),
        };
        Output { path, target, draft }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let result = match &mut self.draft {
            Draft::Unnamed(file) => file.write_all(bytes),
            Draft::InMemory(held) => held.write_all(bytes),
        };
        result.map_err(|error| cannot_write(self.path, error))
    }

    /// Puts what was written in its place. A reader that has gone away is no error.
    pub fn finish(self) -> Result<(), Error> {
        let result = match (self.draft, self.target, self.path) {
            (Draft::InMemory(held), None, None) => io::stdout().write_all(&held).and_then(|()| io::stdout().flush()),
            (Draft::InMemory(held), None, Some(device)) => {
                File::options().append(true).open(device).and_then(|mut device| device.write_all(&held))
            }
            (draft, target, _) => draft.replace(&target.unwrap_or_default()),
        };
        match result {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(cannot_write(self.path, error)),
            _ => Ok(()),
        }
    }
}

impl Draft {
    fn replace(self, target: &Path) -> io::Result<()> {
        let (mut names, folder) = (tempfile::Builder::new(), folder_of(target));
        let names = names.prefix(".eggfold-");
        let permissions = fs::metadata(target).ok().map(|existing| existing.permissions());
        let keep_permissions =
            |file: &File| permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions));
        let named = match self {
            Draft::Unnamed(file) => {
                let file = file.into_inner()?;
                keep_permissions(&file)?;
                // No call puts it in another file's place at once, so it has a name of its own for a moment.
                names.make_in(folder, |name| system::give_name(&file, name))?.into_temp_path()
            }
            Draft::InMemory(held) => {
                let mut file = names.make_in(folder, |name| File::create_new(name))?;
                keep_permissions(file.as_file())?;
                file.as_file_mut().write_all(&held)?;
                file.into_temp_path()
            }
        };
        named.persist(target).map_err(|failure| failure.error)
    }
}

fn cannot_write(path: Option<&Path>, error: io::Error) -> Error {
    Error::in_file(path.map_or("<stdout>".into(), Path::to_string_lossy), format!("cannot write it: {error}"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where the links from `path` lead, unless that is a device, a pipe or an open descriptor, which can only be written to.
fn replaceable(path: &Path) -> Option<PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let mut chain: Vec<PathBuf> = std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).collect();
    let is_special = fs::metadata(path).is_ok_and(|existing| !existing.is_file())
        || chain.len() == MAX_LINKS
        || chain.iter().any(|link| link.starts_with("/proc") || link.starts_with("/dev/fd"));
    chain.pop().filter(|_| !is_special)
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    const DESCRIPTORS: &str = "/proc/self/fd";

    pub fn create_unnamed(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?;
        Path::new(DESCRIPTORS).exists().then(|| file.into())
    }

    pub fn give_name(file: &File, name: &Path) -> io::Result<()> {
        let descriptor = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create_unnamed(_folder: &Path) -> Option<File> {
        None
    }

    pub fn give_name(_file: &File, _name: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
