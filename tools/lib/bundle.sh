# shellcheck shell=bash
# The folder with which hardware-check runs on a machine that has only a driver.

# use_bundled_libraries BUNDLE
# A driver may need a newer C++ runtime than the bundle's, so that serves only where the machine's
# own cannot load the programs and plugins.
use_bundled_libraries() {
  local prefix=$1
  export LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  if ! (
    cd "$prefix" && plugins=(lib/hoist/libhoist-*.so)
    LD_PRELOAD=${plugins[*]} bin/hoist --help && bin/hoist-conform --help
  ) &>/dev/null; then
    LD_LIBRARY_PATH=$prefix/lib/fallback:$LD_LIBRARY_PATH
  fi
}

# make_bundle FOLDER BUILD_FOLDER SCRIPT
make_bundle() {
  local folder=$1 prefix=$2 script=$3 name arrow path
  [[ ! -e $folder || -z $(ls -A "$folder") ]] || die 2 "$folder is not an empty folder"
  mkdir -p "$folder"/{bin,lib/hoist,lib/fallback}
  local executables=("$prefix"/bin/{hoist,hoist-conform,hoist-link-bench})
  cp "${executables[@]}" "$folder/bin"
  cp --dereference "$prefix"/lib/hoist/* "$folder/lib/hoist"
  while read -r name arrow path; do
    [[ $arrow == '=>' ]] || continue
    [[ $path != 'not found' ]] || die 1 "the build needs $name, which is missing"
    case ${name%%.so*} in
      libc | libm | libdl | librt | libpthread | libutil | libresolv | *ld-linux*) ;;
      libstdc++ | libgcc_s) cp -f "${path% (*}" "$folder/lib/fallback/$name" ;;
      *) cp -f "${path% (*}" "$folder/lib/$name" ;;
    esac
  done < <(ldd "${executables[@]}" "$prefix"/lib/hoist/* | sort -u)
  strip --strip-unneeded "$folder"/{bin/*,lib/*.so*,lib/*/*}
  cp "$script" "$folder/hardware-check"
  cp "${script%/*}"/lib/{bundle.sh,json.sh,torch_check.py} "$folder/lib"
  if [[ -d $prefix/python/hoist ]]; then cp --recursive --dereference "$prefix/python" "$folder"; fi
  chmod -R o-w "$folder" # a plugin that anyone could replace is refused
  say "made $folder, $(du -sm "$folder" | cut -f1) MiB; copy it anywhere and run its hardware-check"
}
