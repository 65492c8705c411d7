# shellcheck shell=bash
# wgpu-native and its headers, which Debian lacks: from conda-forge, into the user's cache.
# Source it after common.sh.
# shellcheck disable=SC2154 # $cache is common.sh's

wgpu_version=27.0.4.0
webgpu_headers_version=0.0.0.2024.11.12.bac5208
webgpu_root=$cache/wgpu-native-$wgpu_version

# Fills $webgpu_root if it can. Whether the build can do without is for CMake to say.
want_webgpu() (
  # The stamp is made last, so an interrupted installation is done again.
  local stamp=$webgpu_root/installed
  [[ ! -f $stamp ]] || return 0
  if ! command -v micromamba >/dev/null; then
    say "not installing wgpu-native, which the webgpu plugin needs: micromamba is not on the PATH"
    return 0
  fi
  mkdir -p "$cache"
  exec 9>"$webgpu_root.lock"
  flock 9
  [[ ! -f $stamp ]] || return 0

  say "installing wgpu-native $wgpu_version into $webgpu_root"
  rm -rf "$webgpu_root"
  if quietly micromamba create --yes --prefix "$webgpu_root" --override-channels \
    --channel conda-forge "wgpu-native==$wgpu_version" "webgpu-headers==$webgpu_headers_version"; then
    touch "$stamp"
  else
    say "could not install wgpu-native, which the webgpu plugin needs"
  fi
)
