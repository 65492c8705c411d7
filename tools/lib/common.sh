# shellcheck shell=bash
# What every script starts with: strict mode, where things are, messages and background jobs.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# shellcheck disable=SC2034 # for the scripts that source this one
cache=${XDG_CACHE_HOME:-${HOME:-$root/build}/.cache}/hoist

# Standard output is kept for results.
say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

# die STATUS MESSAGE: 1 is a failure while running, 2 is bad usage.
die() {
  say "${*:2}"
  exit "$1"
}

# Prints the comment at the head of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# Runs a command, and shows its output only if it fails.
quietly() {
  local output status=0
  output=$("$@" 2>&1) || status=$?
  ((status == 0)) || printf '%s\n' "$output" >&2
  return "$status"
}

declare -A running=() # process ids, by job name

# start_job NAME COMMAND...: runs it in the background, until finish_job or the end of the script.
start_job() {
  set -m # a process group of its own, so that its children can be stopped with it
  "${@:2}" </dev/null &
  running[$1]=$!
  set +m
}

# finish_job NAME: waits for it, if it is still running, and returns its status.
finish_job() {
  local pid=${running[$1]:-} status=0
  [[ -z $pid ]] || wait "$pid" || status=$?
  unset "running[$1]"
  return "$status"
}

stop_jobs() {
  local pid
  for pid in "${running[@]}"; do kill -- "-$pid" 2>/dev/null || true; done
}
trap stop_jobs EXIT

# configure PRESET OPTION...
configure() { cmake -S "$root" --preset "$@" >&2; }

# build FOLDER [TARGET...]: CMAKE_BUILD_PARALLEL_LEVEL overrides one job for each processor.
build() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${2:-all}" \
    "${@:3}" >&2
}
