package toolchain

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"encoding/xml"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A filter returns a settings file with only the keys that keep takes, and with their
// values scrubbed. Comments go: they hold old tokens.
type filter func(content []byte, keep keeper) ([]byte, error)

type keeper func(key, value string) bool

// filterFor chooses by the file's name.
func filterFor(path string) filter {
	name := filepath.Base(path)
	switch extension := filepath.Ext(name); {
	case extension == ".toml":
		return filterTOML
	case extension == ".json":
		return filterJSON
	case extension == ".xml", strings.EqualFold(name, "nuget.config"):
		return filterXML
	case words(".yml .yaml").has(extension), words("gemrc condarc mambarc clang-format clang-tidy").has(strings.TrimPrefix(name, ".")),
		strings.Contains(filepath.Base(filepath.Dir(path))+name, "bundle"):
		return filterYAML
	}
	return filterINI
}

// cutSetting takes KEY=VALUE, KEY: VALUE and KEY VALUE.
func cutSetting(line string) (key, value string) {
	line = strings.TrimPrefix(strings.TrimSpace(line), "export ")
	end := strings.IndexAny(line+" ", "= \t")
	return strings.Trim(line[:end], `"':`), strings.Trim(line[end:], "=: \t\"'")
}

// filterINI works by line, since the dialects of .npmrc, pip.conf and their like share little else.
func filterINI(content []byte, keep keeper) ([]byte, error) {
	var out strings.Builder
	kept, open := true, false
	for line := range strings.Lines(string(content)) {
		if line = withoutComment(line); strings.TrimSpace(line) == "" {
			open = false
			continue
		}
		// An indented line with no key of its own continues the value above it.
		before, _, isSetting := strings.Cut(line, "=")
		key, value := cutSetting(line)
		if open || (!isSetting || strings.Contains(before, "://")) && line != strings.TrimSpace(line) {
			kept = kept && (!isSetting || !isSecret(key) || strings.Contains(key, "://"))
		} else {
			kept = keep(key, value) && (!isSetting || !isSecret(strings.TrimSpace(before)) || strings.Contains(before, "://"))
		}
		if open = !kept && strings.HasSuffix(line, `\`); kept {
			out.WriteString(scrubLine(line, value) + "\n")
		}
	}
	return []byte(out.String()), nil
}

// scrubLine also judges the value by itself, which may be a token and nothing else.
func scrubLine(line, value string) string {
	if scrub(value) == leftOut {
		line = strings.Replace(line, value, leftOut, 1)
	}
	return scrub(line)
}

// filterYAML drops a key with all that is indented below it.
func filterYAML(content []byte, keep keeper) ([]byte, error) {
	var out strings.Builder
	const none = 1 << 30
	dropped := none // the indentation of the key that is being dropped
	for line := range strings.Lines(string(content)) {
		line = withoutComment(line)
		setting := strings.TrimLeft(line, " -")
		indent := len(line) - len(setting)
		if setting == "" || indent > dropped {
			continue
		}
		dropped = none
		if key, value, isKey := strings.Cut(setting+" ", ": "); isKey && !keep(strings.Trim(key, `"':`), strings.Trim(value, ` "'`)) {
			dropped = indent
		} else {
			out.WriteString(scrubLine(line, strings.Trim(value, ` "'`)) + "\n")
		}
	}
	if out.Len() == 0 {
		return []byte("{}\n"), nil // an empty document is no table to some tools
	}
	return []byte(out.String()), nil
}

func withoutComment(line string) string {
	for i := range len(line) {
		if (line[i] == '#' || line[i] == ';') && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			line = line[:i]
			break
		}
	}
	return strings.TrimRight(line, " \t\n")
}

func filterTOML(content []byte, keep keeper) ([]byte, error) {
	var document map[string]any // another program's file, whose keys we do not know
	if err := toml.Unmarshal(content, &document); err != nil {
		return nil, err
	}
	// Below the top, a table's name is a crate's or a registry's, and may be anything.
	return toml.Marshal(filterTree("", document, keep, 1))
}

func filterJSON(content []byte, keep keeper) ([]byte, error) {
	var document any // as in filterTOML
	if err := json.Unmarshal(content, &document); err != nil {
		return nil, err
	}
	return json.MarshalIndent(filterTree("", document, keep, len(content)), "", "  ")
}

// filterTree judges the names of tables down to a depth, and those of all other values.
func filterTree(key string, value any, keep keeper, depth int) any {
	switch value := value.(type) {
	case string:
		return scrub(value)
	case []any:
		for i, item := range value {
			if table, isTable := item.(map[string]any); isTable {
				item = table["path"]
			}
			if text, isText := item.(string); isText {
				keep(key, text) // it may name a file
			}
			value[i] = filterTree(key, value[i], keep, depth)
		}
	case map[string]any:
		for key, child := range value {
			text, _ := child.(string)
			// cargo also writes a variable as NAME = { value = "..." }.
			if table, isTable := child.(map[string]any); isTable && depth <= 0 && table["value"] == nil || keep(key, text) {
				value[key] = filterTree(key, child, keep, depth-1)
			} else {
				delete(value, key)
			}
		}
	}
	return value
}

// An element of XML, in which NuGet's <add key="K" value="V"/> is the key K.
type element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     string     `xml:",chardata"`
	Children []element  `xml:",any"`
}

func filterXML(content []byte, keep keeper) ([]byte, error) {
	decoder := xml.NewDecoder(bytes.NewReader(content))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var root element
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	root.filter(keep)
	return xml.MarshalIndent(root, "", "  ")
}

func (e *element) filter(keep keeper) (kept bool) {
	key, value := e.XMLName.Local, strings.TrimSpace(e.Text)
	attrs, children := e.Attrs, e.Children
	*e = element{XMLName: xml.Name{Local: key}, Text: scrub(value)}
	for _, attr := range attrs {
		switch attr.Name.Local {
		case "key":
			key = attr.Value
		case "value":
			value = attr.Value
		}
		if attr.Name.Space == "" && attr.Name.Local != "xmlns" && (attr.Name.Local == "key" || !isSecret(attr.Name.Local)) {
			e.Attrs = append(e.Attrs, xml.Attr{Name: attr.Name, Value: scrub(attr.Value)})
		}
	}
	if !keep(key, value) {
		return false
	}
	for _, child := range children {
		if child.filter(keep) {
			e.Children = append(e.Children, child)
		}
	}
	return true
}

// onlyCertificates drops the private key that such a file may hold too.
func onlyCertificates(content []byte) (kept []byte, _ error) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			kept = append(kept, pem.EncodeToMemory(block)...)
		}
	}
	if kept == nil {
		return nil, errors.New("it has no certificate")
	}
	return kept, nil
}
