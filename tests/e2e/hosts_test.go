package e2e

import (
	"testing"

	"sylph-sbx/tests/harness"
)

func TestGuestPathThroughRunIntoAPackageStore(t *testing.T) {
	e := harness.New(t)
	e.Sh(`sudo mkdir -p /nix/store/abc-system/sw/bin && sudo cp /bin/echo /nix/store/abc-system/sw/bin/hello &&
		sudo ln -s /nix/store/abc-system /run/current-system`)
	defer e.Sh("sudo rm -r /nix /run/current-system")
	e.PrependPath("/run/current-system/sw/bin")
	e.Sbx("hello", "from the store").OK().Prints("from the store")
}

func TestGuestResolvConfThatLinksIntoRun(t *testing.T) {
	e := harness.New(t)
	e.Sh(`sudo sh -ec 'mkdir /run/stub; echo nameserver 127.0.0.53 >/run/stub/resolv.conf; echo 127.0.0.9 named >/run/stub/hosts
		cp /etc/hosts /run/stub/saved; ln -sf /run/stub/resolv.conf /run/stub/hosts /etc/'`)
	defer e.Sh("sudo mv /run/stub/saved /etc/hosts")
	e.Sbx("sh", "-c", "cat /etc/resolv.conf; getent hosts named").OK().Prints("127.0.0.53", "127.0.0.9")
	e.Sbx("--blacklist", "cat", "/etc/resolv.conf").OK().Prints("127.0.0.53")
}

func TestGuestProjectOnRemovableMedia(t *testing.T) {
	e := harness.New(t)
	e.Sh("sudo install -d -o $(id -u) /run/media/disk")
	e.Run("sh", "-c", "cd /run/media/disk && sylph-sbx touch made && ls").OK().Prints("made")
}
