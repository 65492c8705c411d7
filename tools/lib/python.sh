# shellcheck shell=bash
# The Python environment: the one that HOIST_VENV names, else one of our own in the user's cache.

# shellcheck source=tools/lib/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

python=$(realpath -m "${HOIST_VENV:-$cache/venv}")/bin/python
# Without kept bytecode, each process compiles PyTorch again.
# shellcheck disable=SC2034 # for the scripts that source this one
keep_bytecode=(PYTHONDONTWRITEBYTECODE= "PYTHONPYCACHEPREFIX=$cache/bytecode")

# Leaves $python with everything in requirements.txt. An environment of the user's is not changed.
need_python_environment() (
  if [[ -n ${HOIST_VENV:-} ]]; then
    [[ -x $python ]] || die 2 "HOIST_VENV is $HOIST_VENV, which has no bin/python"
    return
  fi
  local venv=$cache/venv wanted=$root/tools/lib/requirements.txt
  mkdir -p "$cache"
  exec 9>"$venv.lock"
  flock 9

  # The copy is made last, so an interrupted installation is taken up again.
  local installed=$venv/requirements.txt
  if ! "$python" -m pip --version >/dev/null 2>&1; then
    quietly python3 -m venv --clear "$venv" || die 1 "could not create $venv"
  elif [[ -f $installed && $(<"$installed") == "$(<"$wanted")" ]]; then
    return
  fi
  say "installing tools/lib/requirements.txt into $venv (PyTorch makes that about 6 GB)"
  quietly "$python" -m pip install --no-cache-dir --no-compile --requirement "$wanted" ||
    die 1 "could not install the Python packages"
  cp "$wanted" "$installed"
)
