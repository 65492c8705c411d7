#compdef hoist
# Completion of the hoist command for zsh. The command itself knows what may follow.

_hoist() {
  local -a lines whole partial
  local line word
  lines=("${(@f)$(${(Q)words[1]/#\~/$HOME} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  if [[ $lines[1] == files ]]; then
    compset -P 1 '--*='
    _files
    return
  fi
  for line in "${(@)lines[2,-1]}"; do
    word=${line%%$'\t'*}
    line=${word//:/\\:}${${line#"$word"}/$'\t'/:}
    if [[ $word == *[=.] ]]; then partial+=($line); else whole+=($line); fi
  done
  _describe hoist whole -- partial -S ''
}

# It is either loaded from $fpath, or sourced.
if [[ $funcstack[1] == _hoist ]]; then _hoist "$@"; else compdef _hoist hoist; fi
