package image

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"sylph-sbx/internal/text"
)

const (
	maxDockerfile   = 1 << 20
	maxInstructions = 2000
)

// A dockerfile is parsed, and none of its variables is expanded.
type dockerfile struct {
	name   string // for messages
	escape rune
	args   []instructions.ArgCommand // those before the first FROM
	stages []instructions.Stage
}

// findDockerfile returns the file of a folder that Docker or Podman would build.
func findDockerfile(dir string) string {
	for _, name := range []string{"Dockerfile", "dockerfile", "Containerfile"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return filepath.Join(dir, "Dockerfile")
}

// readDockerfile reads stdin for the file "-".
func readDockerfile(file string) (*dockerfile, error) {
	if file == "-" {
		content, err := text.Read(os.Stdin, maxDockerfile)
		if err != nil {
			return nil, err
		}
		return parseDockerfile("stdin", content)
	}
	content, err := text.ReadFile(file, maxDockerfile)
	if errors.Is(err, os.ErrNotExist) {
		err = text.Hint(err, "name the Dockerfile with -f FILE")
	}
	if err != nil {
		return nil, err
	}
	return parseDockerfile(text.Path(file), content)
}

func parseDockerfile(name string, content []byte) (*dockerfile, error) {
	parsed, err := parser.Parse(bytes.NewReader(content))
	if err != nil {
		return nil, syntaxError(name, err)
	}
	if len(parsed.AST.Children) > maxInstructions {
		return nil, fmt.Errorf("%s has over %d instructions, which is the limit", name, maxInstructions)
	}
	file := &dockerfile{name: name, escape: parsed.EscapeToken}
	if file.stages, file.args, err = instructions.Parse(parsed.AST, nil); err != nil {
		return nil, syntaxError(name, err)
	}
	if len(file.stages) == 0 {
		return nil, fmt.Errorf("%s has no FROM", name)
	}
	return file, nil
}

func syntaxError(name string, err error) error {
	if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
		name, err = fmt.Sprintf("%s:%d", name, max(1, located.Locations[0][0].Start.Line)), located
	}
	return fmt.Errorf("%s: %s", name, text.Line(err.Error(), 300))
}

// parseTrigger parses what follows ONBUILD.
func parseTrigger(trigger string) (instructions.Command, error) {
	parsed, err := parser.Parse(strings.NewReader(trigger))
	if err != nil {
		return nil, err
	}
	if len(parsed.AST.Children) != 1 {
		return nil, errors.New("it is not one instruction")
	}
	return instructions.ParseCommand(parsed.AST.Children[0])
}

// A place is an instruction, for messages.
type place struct {
	file    string
	line    int
	keyword string
	source  string // as written, so with no variable's value in it
}

func (d *dockerfile) placeOf(c instructions.Command) place {
	at := place{file: d.name, line: c.Location()[0].Start.Line, keyword: strings.ToUpper(c.Name())}
	if written, ok := c.(fmt.Stringer); ok {
		at.source = strings.Join(strings.Fields(written.String()), " ")
	}
	if run, ok := c.(*instructions.RunCommand); ok && len(run.Files) > 0 {
		at.source += " " + text.Line(run.Files[0].Data, text.Width)
	}
	return at
}

// placedError is an error that names its instruction.
type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

// fail keeps the place of an error that comes from another stage.
func (p place) fail(err error) error {
	if _, placed := errors.AsType[placedError](err); placed || err == nil {
		return err
	}
	return placedError{fmt.Errorf("%s:%d: %s: %w", p.file, p.line, cmp.Or(p.keyword, "FROM"), err)}
}

func unsupported(what string) error {
	return text.Hint(fmt.Errorf("%s is not supported", what), "build such a file with docker or podman, and use sylph-sbx image import")
}
