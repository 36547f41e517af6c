//! Reading inputs, and writing outputs whole or not at all.

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use eggfold::{Error, Source};

/// How many symbolic links are followed to find the file that an output replaces.
const MAX_LINKS: usize = 40;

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

/// Writes a file, or standard output for `-` or no name. A reader that has gone away is no error.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<(), Error> {
    let result = match named_file(path) {
        Some(path) => replace(path, bytes),
        None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
    };
    result.or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::in_file(
            named_file(path).map_or("<stdout>".into(), Path::to_string_lossy),
            format!("cannot write it: {error}"),
        )),
    })
}

/// Prints a line on standard error, if anyone is there to read it.
pub fn tell(message: impl Display) {
    writeln!(io::stderr(), "{message}").unwrap_or_default();
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain: Vec<PathBuf> = std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).collect();
    let (target, existing) = (&chain[chain.len() - 1], fs::metadata(path).ok());
    // A device, a pipe or an open descriptor cannot be replaced, only written to.
    if existing.as_ref().is_some_and(|existing| !existing.is_file())
        || chain.iter().any(|link| link.starts_with("/proc") || link.starts_with("/dev/fd"))
    {
        return fs::OpenOptions::new().append(true).open(path)?.write_all(bytes);
    }
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft =
        tempfile::Builder::new().prefix(".eggfold-").make_in(folder, |draft| fs::File::create_new(draft))?;
    draft.as_file_mut().write_all(bytes)?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.persist(target).map(drop).map_err(|failure| failure.error)
}
