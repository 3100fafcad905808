#!/bin/sh
# The user's checkout passes some files through a filter that this clone lacks,
# and that may encrypt them. A push from here would publish them as they are.
refs=$(cat)
tips=$(echo "$refs" | cut -d ' ' -f 2 | grep '[^0]')
if [ -n "$tips" ] && git log --format= --name-only -z -c --diff-filter=d $tips --not --remotes | git check-attr -z --stdin filter |
	tr '\n\0' ' \n' | sed -n '3~3p' | grep -qxF "$(git config --get-all sylph-sbx.lackedFilter)"; then
	echo "sylph-sbx: not pushed: these commits change files that need a git filter which this clone lacks." >&2
	echo "sylph-sbx: keep them committed; the user's handoff passes them through it." >&2
	exit 1
fi
if [ -x "$0.next" ]; then echo "$refs" | "$0.next" "$@"; fi
