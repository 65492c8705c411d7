#!/usr/bin/env bash
# Completion of the hoist command, to be sourced by bash. The command itself knows what may follow.

_hoist() {
  # bash splits words at ":" and "=" too. Join those that no blank separates.
  local line=${COMP_LINE:0:COMP_POINT} words=() word
  for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    if [[ ${#words[@]} -eq 0 || $line == [[:blank:]]* ]]; then words+=(""); fi
    line=${line#"${line%%[![:blank:]]*}"}
    words[-1]+=${line:0:${#word}}
    line=${line:${#word}}
  done

  # It replaces only the last of those pieces, which is $2.
  local kept=${words[-1]%"$2"} kind offer
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r offer _; do COMPREPLY+=("${offer#"$kept"}"); done
  } < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)

  if [[ $kind == files ]]; then compopt -o default; fi
  if [[ ${COMPREPLY[0]:-} == *[=.] ]]; then compopt -o nospace; fi
}

complete -F _hoist hoist
