package agent

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"reflect"

	"github.com/pelletier/go-toml/v2"
)

// document is a CLI's own settings, in JSON or TOML. Their members are the
// vendor's, so they have no type here.
type document = map[string]any

func parseDocument(name string, data []byte) (d document, err error) {
	if path.Ext(name) == ".toml" {
		err = toml.Unmarshal(data, &d)
	} else {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(&d)
	}
	if d == nil || err != nil {
		d = document{}
	}
	return d, err
}

func formatDocument(name string, d document) ([]byte, error) {
	if path.Ext(name) == ".toml" {
		return toml.Marshal(d)
	}
	return json.Marshal(d)
}

// table returns the table at a path. Whatever on that path is no table is replaced by one.
func table(d document, path ...string) document {
	for _, name := range path {
		next, ok := d[name].(document)
		if !ok {
			next = document{}
			d[name] = next
		}
		d = next
	}
	return d
}

// member returns the member at a path, or zero if that has another type or is absent.
func member[T any](d document, path ...string) T {
	for _, name := range path[:len(path)-1] {
		d, _ = d[name].(document)
	}
	value, _ := d[path[len(path)-1]].(T)
	return value
}

// update brings the changes from before to now into kept, but for the members
// that were changed there too.
func update(kept, before, now document) {
	names := document{}
	maps.Copy(names, before)
	maps.Copy(names, now)
	for name := range names {
		own, isTable := kept[name].(document)
		switch {
		case reflect.DeepEqual(kept[name], before[name]) || kept[name] == nil:
			if kept[name] = now[name]; now[name] == nil {
				delete(kept, name)
			}
		case isTable:
			update(own, member[document](before, name), member[document](now, name))
		}
	}
}

// edit changes a document of the state folder. One that cannot be read starts empty.
func (s stateFolder) edit(name string, change func(document)) error {
	d, _ := parseDocument(name, s.read(name))
	change(d)
	data, err := formatDocument(name, d)
	if err != nil {
		return err
	}
	return s.write(name, data)
}
