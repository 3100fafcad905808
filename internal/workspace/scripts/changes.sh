# Prints the work's commit on a line, and then the changes that diff.sh shows, raw.
note_gaps "not applied"
echo "$work"
git diff-tree -r -z --no-renames --raw --no-abbrev "$since" "${work:-$empty}"
