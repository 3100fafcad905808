# Writes a bundle of the work as refs/handoff/work, and of what else was never
# pushed as refs/handoff/side/NAME. $1 is a commit that the reader has, or empty.
known=$1
if [ -n "$work" ]; then git update-ref refs/handoff/work "$work"; fi
side_tips | while read -r commit name; do
	if unpushed "$commit" $work; then git update-ref "refs/handoff/side/$name" "$commit"; fi
done
if [ -n "$(git rev-list -1 --glob=refs/handoff ${known:+"^$known"})" ]; then
	git bundle create --quiet - --glob=refs/handoff ${known:+"^$known"}
fi
