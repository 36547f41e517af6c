//! BPF: the pre-pass that removes its builtins, and what its verifier forbids.
