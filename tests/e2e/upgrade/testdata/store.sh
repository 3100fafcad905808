# Made format-1.tar.gz, with the first release on PATH and /mnt/ada as an empty home:
#   sh -e store.sh && tar -C /mnt/ada --owner=0 --group=0 --numeric-owner -czf format-1.tar.gz .
cd
git config --global user.name Test
git config --global user.email test@example.org
git config --global init.templateDir ''
mkdir -p .config/sylph-sbx/pipelines image/bin
cat >.config/sylph-sbx/config.toml <<'TOML'
[profiles.notes]
volumes = ["notes:/notes"]
env = ["FROM_PROFILE=notes"]
TOML
cat >.config/sylph-sbx/pipelines/relay.yaml <<'YAML'
name: relay
defaults: {type: shell}
steps:
  - {name: first, prompt: echo stored}
  - {name: second, depends_on: first, prompt: "test -e /fleet/tried || { touch /fleet/tried; exit 4; }; cat /fleet/messages/first"}
YAML
git init -qb main project
cd project
echo one >kept
echo '{}' >package.json
echo .env >.gitignore
echo 'env = ["FROM_PROJECT=trusted"]' >.sylph-sbx.toml
git add .
git commit -qm one
echo SECRET=made-up >.env
sylph-sbx trust
sylph-sbx --profile notes sh -c 'echo kept >/notes/file'
sylph-sbx spawn shell --name failed --repo . --prompt 'echo gave up; exit 3' || true
sylph-sbx spawn shell --name unhanded --repo . --prompt 'test ! -e loose || exec echo resumed
	echo committed >committed; git add .; git commit -qm work; echo loose >loose'
sylph-sbx spawn shell --name handed --repo . --prompt 'echo handed >loose'
sylph-sbx handoff handed
sylph-sbx --cow=trial sh -c 'echo two >>kept; mkdir new; echo three >new/file'
echo text >~/image/bin/file
tar -C ~/image -cf - . | sylph-sbx image import tiny -
rm -r ~/image
sylph-sbx pipeline relay || true
sylph-sbx cron add nightly "daily 02:00" --profile notes sh -c 'echo tick >>/notes/ticks'
sylph-sbx cron run nightly
sleep 2
# What is made anew at each start tells of the machine.
rm -rf ~/.local/state/sylph-sbx/etc ~/.local/state/sylph-sbx/run ~/.local/state/sylph-sbx/bwrap*
find ~ -type s -delete
