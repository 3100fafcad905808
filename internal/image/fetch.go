package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const (
	// FetchFlag makes sylph-sbx-image call Fetch.
	FetchFlag   = "--fetch"
	urlVariable = "SYLPH_URL" // and no argument, since a URL may hold a token
)

// bundles are where distributions keep the certificates that they trust.
var bundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// fetchRequest describes the job that downloads the URL of an ADD. As a job, it
// reaches just what a RUN does.
func fetchRequest(p *pick, root string) (argv []string, _ policy.BuildStep) {
	request := policy.BuildStep{Root: root, Dir: "/", User: "root", Home: "/root", Env: []string{urlVariable + "=" + p.URL}}
	for _, file := range append([]string{os.Getenv("SSL_CERT_FILE")}, bundles...) {
		if trusted, err := os.ReadFile(file); err == nil {
			request.Mounts = []overlay.Mount{{Phase: overlay.User, Kind: overlay.File, Dest: bundles[0], Data: trusted, Rule: "the host's certificates"}}
			break
		}
	}
	return []string{policy.BuildSelf, FetchFlag}, request
}

// fetch downloads a pick's URL into a folder, and makes that file its pattern.
func (b *builder) fetch(ctx context.Context, p *pick) (*folder, error) {
	root, err := newDraft(b.lease)
	if err == nil {
		err = root.makeRunnable()
	}
	if err != nil {
		return nil, err
	}
	planned, err := b.resolve(fetchRequest(p, root.root))
	if err != nil {
		return nil, err
	}
	dir, err := b.lease.NewRoot()
	if err != nil {
		return nil, err
	}
	address, _ := url.Parse(p.URL) // the recipe has parsed it
	name := cmp.Or(strings.Trim(path.Base(path.Clean("/"+address.Path)), "/"), "__unnamed__")
	out, err := os.OpenFile(dir+"/"+name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	algorithm, _, _ := strings.Cut(cmp.Or(p.Checksum, "sha256"), ":")
	sum := map[string]func() hash.Hash{"sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}[algorithm]()
	complaint := &text.Head{Limit: 500}
	if err := b.start(ctx, planned, io.MultiWriter(out, sum), complaint); err != nil {
		if said := text.Line(complaint.String(), 0); said != "" {
			err = errors.New(said)
		}
		if mode := planned.Spec.Network.Mode; mode != "host" {
			err = text.Hint(err, "ADD reaches what RUN does, and this build has --net %s", mode)
		}
		return nil, fmt.Errorf("cannot fetch %s: %w", text.Line(address.Host+address.Path, 200), err)
	}
	if got := fmt.Sprintf("%s:%x", algorithm, sum.Sum(nil)); p.Checksum != "" && got != p.Checksum {
		return nil, fmt.Errorf("%s has the checksum %s, and not %s", text.Line(name, 60), got, p.Checksum)
	}
	p.Patterns = []string{literal.Replace(name)}
	files, err := openFolder(dir, "the download")
	return files, cmp.Or(err, out.Close())
}

// Fetch is the job's side: it writes a URL's content to stdout, and returns a status.
func Fetch() int {
	if err := download(os.Getenv(urlVariable)); err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err // without the URL
		}
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func download(address string) error {
	transport := newTransport()
	transport.DisableCompression = true // a .tar.gz stays one
	if proxy, err := url.Parse(os.Getenv("HTTP_PROXY")); err == nil && os.Getenv(gateway.AddressEnv) != "" && proxy.Host != "" {
		transport.Proxy = http.ProxyURL(proxy) // for the host's loopback too, if that is allowed
	}
	reply, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the answer is %s", reply.Status)
	}
	_, err = io.Copy(os.Stdout, http.MaxBytesReader(nil, reply.Body, maxBytes))
	return err
}
