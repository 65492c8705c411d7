# shellcheck shell=bash
# The linters, each over every file of its language that git does not ignore. Run from the root.

# shellcheck source=tools/lib/python.sh
source "$(dirname "${BASH_SOURCE[0]}")/python.sh"

# sources NAME_PATTERN [INTERPRETER]: the files so named, and the scripts that start with its #!.
sources() {
  local file first
  git -c core.quotePath=false ls-files --cached --others --exclude-standard |
    while IFS= read -r file; do
      [[ -f $file ]] || continue
      if [[ $file =~ $1 ]]; then
        echo "$file"
      elif [[ -n ${2:-} ]] && read -rn 100 first <"$file" && [[ $first == '#!'*$2* ]]; then
        echo "$file"
      fi
    done
}

# Runs a command on the files named by the lines of its input.
on_files() { xargs --delimiter '\n' --no-run-if-empty "$@"; }

lint_format() {
  sources '\.(c|cpp|cu|cl|h|hpp)$' | on_files clang-format-19 --dry-run --Werror
}

lint_shell() { sources '\.sh$' sh | on_files shellcheck --external-sources; }

lint_python() {
  sources '\.pyi?$' python | on_files "$python" -m ruff check
  sources '\.pyi?$' python | on_files "$python" -m ruff format --diff
  sources '\.py$' python | grep -v '^tests/' | on_files "$python" -m mypy
}

# The crate's build script looks for an installed Hoist, so this installs the release build.
lint_rust() {
  local folder=$root/build/rust crate=(--manifest-path sdk/rust/Cargo.toml) package
  sources '\.rs$' | on_files rustfmt --check --edition 2021
  quietly cmake --install build --prefix "$folder/installed"
  package=$(find "$folder/installed" -name hoist.pc)
  local -x PKG_CONFIG_PATH=${package%/*} CARGO_TARGET_DIR=$folder/target
  cargo clippy "${crate[@]}" --frozen --all-targets -- -D warnings
  RUSTDOCFLAGS="-D warnings" cargo doc "${crate[@]}" --frozen --no-deps
}

# lint_cpp [CMAKE_OPTION...]
lint_cpp() {
  configure lint "$@"
  sources '\.(c|cpp)$' | on_files python3 tools/lib/tidy.py --build build/lint --cache "$cache/tidy"
}
