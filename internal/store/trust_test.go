package store

import "testing"

func TestTrustFormat1(t *testing.T) {
	dirs := Dirs{State: "testdata/trust-1"}
	const path, content = "/home/user/project/.sylph-sbx.toml", "cpus = 2\n"
	if err := dirs.CheckTrust(path, []byte(content)); err != nil {
		t.Errorf("the trusted content: %v", err)
	}
	if dirs.CheckTrust(path, []byte("cpus = 3\n")) == nil {
		t.Error("other content is trusted")
	}
	if dirs.CheckTrust("/home/user/other/.sylph-sbx.toml", []byte(content)) == nil {
		t.Error("the same content is trusted in another project")
	}
}
