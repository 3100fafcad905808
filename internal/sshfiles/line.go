package sshfiles

import "strings"

// split reads "Keyword arguments" or "Keyword=arguments", without its comment.
func split(line string) (keyword string, arguments []string) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		return "", nil
	}
	rest := strings.TrimPrefix(strings.TrimSpace(line[end:]), "=")
	for {
		if rest = strings.TrimSpace(rest); rest == "" || rest[0] == '#' {
			return strings.ToLower(line[:end]), arguments
		}
		ends := " \t"
		if rest[0] == '"' || rest[0] == '\'' {
			ends, rest = rest[:1], rest[1:]
		}
		length := strings.IndexAny(rest+ends, ends)
		arguments, rest = append(arguments, rest[:length]), rest[min(length+1, len(rest)):]
	}
}

// quote writes arguments back, each after a space.
func quote(arguments []string) string {
	var line strings.Builder
	for _, argument := range arguments {
		if strings.ContainsAny(argument, " \t") {
			argument = `"` + argument + `"`
		}
		line.WriteString(" " + argument)
	}
	return line.String()
}
