# shellcheck shell=bash
# System packages: installed on Debian 12, listed elsewhere. The list is packages.txt.

# shellcheck source=tools/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release &&
    command -v apt-get >/dev/null
}

is_installed() { dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed; }

# is_present COMMAND_OR_HEADER
is_present() {
  if [[ $1 == '<'* ]]; then
    # Some systems keep OpenBLAS's headers in a folder of their own.
    printf '%s\n' "#if !__has_include($1) && !__has_include(<openblas/${1#<})" '#error' '#endif' |
      "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1
  else
    command -v "$1" >/dev/null
  fi
}

# Prints the lines of packages.txt that serve any of the given purposes.
packages_for() {
  local purpose rest
  while read -r purpose rest; do
    if [[ -n $rest && " $* " == *" ${purpose%\?} "* ]]; then echo "$purpose $rest"; fi
  done <"$root/tools/lib/packages.txt"
}

install_missing() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
  while read -r _ package _; do
    is_installed "$package" || missing+=("$package")
  done <<<"$(packages_for "$@")"
  ((${#missing[@]} > 0)) || return 0

  local by_hand="apt-get install --no-install-recommends ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die 1 "sudo is missing; as root, run: $by_hand"
    apt=(sudo "${apt[@]}")
  fi
  say "installing ${missing[*]}"
  quietly "${apt[@]}" update || say "could not update the package lists; trying those at hand"
  # A package that conflicts with ours, such as an older Boost, is the user's to remove.
  quietly "${apt[@]}" -o DPkg::Lock::Timeout=120 install --yes --no-install-recommends --no-remove \
    "${missing[@]}" || die 1 "could not install them; as root, run: $by_hand"
}

list_missing() {
  local purpose package sign required=0
  while read -r purpose package sign; do
    is_present "$sign" && continue
    if [[ $purpose == *'?' ]]; then
      say "optional, and missing: $sign (Debian's $package)"
    else
      say "missing: $sign (Debian's $package)"
      required=1
    fi
  done <<<"$(packages_for "$@")"
  ((required == 0)) || die 1 "packages are installed on Debian 12 only; install these and run again"
}

# need_packages PURPOSE...
need_packages() {
  if is_debian_12; then install_missing "$@"; else list_missing "$@"; fi
}
