# shellcheck shell=bash
# Enough JSON for hardware-check, which may have only bash and coreutils.

# field KEY JSON: the first value of that key in Hoist's indented JSON, as it is written there.
field() {
  local pattern="\"$1\": (\"(([^\"\\\\]|\\\\.)*)\"|([^,}[:space:]]*))"
  if [[ $2 =~ $pattern ]]; then printf %s "${BASH_REMATCH[2]}${BASH_REMATCH[4]}"; fi
}

# objects JSON: one line for each object that is an element of a top-level list.
objects() {
  local line object=''
  while IFS= read -r line; do
    case $line in
      '    {') object='' ;;
      '    }'*) echo "$object" ;;
      *) object+=$line ;;
    esac
  done <<<"$1"
}

json_string() {
  local text=${1//\\/\\\\}
  printf '"%s"' "$(printf %s "${text//\"/\\\"}" | tr -c ' -~' ' ')"
}
