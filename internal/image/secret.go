package image

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tonistiigi/go-csvvalue"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const maxSecret = 500 << 10 // as in Docker

// A secret is for RUN --mount=type=secret.
type secret struct {
	value config.Secret
	file  string // without symlinks; empty for a variable's
}

// readSecrets reads each id=ID[,src=FILE|,env=NAME], and returns them by id.
func readSecrets(flags []string) (map[string]secret, error) {
	secrets := map[string]secret{}
	for _, flag := range flags {
		id, read, err := readSecret(flag)
		if err != nil {
			return nil, text.Hint(fmt.Errorf("--secret id=%s: %w", text.Line(id, 40), err), "write id=ID,src=FILE or id=ID,env=NAME")
		}
		secrets[id] = read
	}
	return secrets, nil
}

func readSecret(flag string) (id string, _ secret, _ error) {
	fields, err := csvvalue.Fields(flag, nil)
	if err != nil {
		return "", secret{}, err
	}
	var kind, source, variable string
	keys := map[string]*string{"id": &id, "type": &kind, "src": &source, "source": &source, "env": &variable}
	for _, field := range fields {
		key, value, _ := strings.Cut(field, "=")
		if keys[strings.TrimSpace(key)] == nil {
			return id, secret{}, errors.New("it has a key other than id, src, env and type")
		}
		*keys[strings.TrimSpace(key)] = value
	}
	_, isSet := os.LookupEnv(id)
	switch {
	case id == "":
		return id, secret{}, errors.New("it has no id")
	case kind != "" && kind != "env" && kind != "file":
		return id, secret{}, errors.New("its type is neither file nor env")
	case kind == "env" || variable != "" || kind == "" && source == "" && isSet:
		name := cmp.Or(variable, source, id)
		value, isSet := os.LookupEnv(name)
		if !isSet {
			return id, secret{}, fmt.Errorf("the variable %s is not set", text.Line(name, 40))
		}
		return id, secret{value: config.Secret(value)}, nil
	}
	read, err := readSecretFile(cmp.Or(source, id))
	return id, read, err
}

func readSecretFile(name string) (s secret, err error) {
	if below, found := strings.CutPrefix(name, "~/"); found { // no shell expands it after src=
		name = filepath.Join(os.Getenv("HOME"), below)
	}
	file, err := os.Open(name)
	if err != nil {
		return s, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSecret+1))
	if err != nil {
		return s, err
	}
	if len(content) > maxSecret {
		return s, fmt.Errorf("%s is over %s, which is the limit", text.Path(name), text.Bytes(maxSecret))
	}
	if s.file, err = filepath.Abs(name); err == nil {
		s.file, err = overlay.Resolve(s.file)
	}
	s.value = config.Secret(content)
	return s, err
}
