# Writes all that a handoff brings. $1 is a commit that the reader has, or empty.
#   tip COMMIT [NAME]   the work, or with a name what else was never pushed
#   own COMMIT          a commit that was made here; parents come first
#   lfs OID SIZE        then that many bytes
#   pack                then a pack, to the end
known=${1:+^$1}
{
	if [ -n "$work" ] && [ "$work" != "${HERE:+$BASE}" ] && [ -n "$(git rev-list -1 "$work" $known)" ]; then echo "$work"; fi
	side_tips | while read -r commit name; do
		if unpushed "$commit" $work; then echo "$commit $name"; fi
	done
} >/tmp/tips
if [ ! -s /tmp/tips ]; then exit; fi
tips=$(cut -d ' ' -f 1 /tmp/tips)
sed 's/^/tip /' /tmp/tips
git rev-list --reverse --topo-order $tips --not --remotes $START >/tmp/own
sed 's/^/own /' /tmp/own

if [ -d $from/lfs/objects ] || [ -d "$SCRATCH/lfs/objects" ] || [ -d /history/lfs/objects ]; then
	git rev-list --objects --no-object-names --missing=allow-any --filter=blob:limit=1k $tips $known >/tmp/small
	git cat-file --batch </tmp/small | grep -a '^oid sha256:[0-9a-f]\{64\}$' | cut -d : -f 2 | sort -u |
		sed -E 's|^(..)(..).*|\1/\2/&|' | while read -r path; do
		for file in "$from/lfs/objects/$path" "$SCRATCH/lfs/objects/$path" "/history/lfs/objects/$path"; do
			if [ -f "$file" ]; then
				echo "lfs ${path##*/} $(wc -c <"$file")"
				cat "$file"
				break
			fi
		done
	done
fi
echo pack
printf '%s\n' $tips $known | git pack-objects --quiet --revs --stdout --delta-base-offset
