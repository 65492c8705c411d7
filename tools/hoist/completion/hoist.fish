# Completion of the hoist command for fish. The command itself knows what may follow.

function __hoist_answer
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    $words[1] __complete $words[2..] "$current" 2>/dev/null
end

complete --command hoist --no-files --arguments '(__hoist_answer)[2..]'
complete --command hoist --force-files --condition 'contains files (__hoist_answer)[1]'
