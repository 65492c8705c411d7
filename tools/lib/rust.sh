# shellcheck shell=bash
# The Rust toolchain, for the crate in sdk/rust. Source it after packages.sh.

# Whether the PATH has a cargo that is not from the package in packages.txt, such as rustup's.
has_own_cargo() {
  local cargo
  cargo=$(command -v cargo) || return 1
  ! { [[ $cargo -ef /usr/bin/cargo ]] && is_installed cargo; }
}

# need_rust [rust-lint]: Debian's toolchain is installed only for a user who has no other.
need_rust() {
  has_own_cargo || need_packages rust "$@"
  (($# > 0)) || return 0
  local command
  for command in clippy fmt; do
    quietly cargo "$command" --version ||
      die 1 "\"cargo $command\" does not run; with rustup, run: rustup component add clippy rustfmt"
  done
}
