package store

import (
	"errors"
	"os"
	"testing"

	"sylph-sbx/tests/assert"
)

func TestImageOfFormat1(t *testing.T) {
	dirs := Dirs{Data: "testdata/images-1"}
	const digest = "sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945"
	for _, name := range []string{"example.org/ci:1", "example.org/ci:1@" + digest} {
		image, err := dirs.Image(name)
		if err != nil || image.Root != dirs.Data+"/images/roots/1234567890" || image.Digest != digest ||
			image.Getenv("PATH") != "/opt/bin:/usr/bin" || image.WorkDir != "/src" || image.Size != 4096 {
			t.Errorf("%s: got %+v, %v", name, image, err)
		}
	}
	_, err := dirs.Image("example.org/ci:1@sha256:other")
	if _, missing := errors.AsType[*NoImageError](err); !missing {
		t.Errorf("another digest: got %v", err)
	}
}

func TestAHalfWrittenNameGoesAtTheNextChange(t *testing.T) {
	dirs := Dirs{Data: t.TempDir()}
	write := func(record string) error { return os.WriteFile(record, nil, 0o600) }
	for _, name := range []string{"kept", ".killed123", "next"} {
		assert.NoError(t, dirs.rename(name, write))
	}
	left := assert.Must(os.ReadDir(dirs.imageNames()))
	if len(left) != 2 || left[0].Name() != "kept" {
		t.Errorf("left: %v", left)
	}
}

func TestImageNames(t *testing.T) {
	for name, want := range map[string]string{
		"docker.io/library/debian:latest": "debian", "docker.io/org/ci:2": "org/ci:2", "library/x": "library/x",
		"": "", "../x": "", "-x": "", "a b": "", "a\x1b": "", ":latest": "",
	} {
		if got, err := ImageName(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", name, got, err, want)
		}
	}
}
