package toolchain

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// leftOut stands where a token was. An address then fails, where a tool with no
// address would ask the public registry for a private name.
const leftOut = "LEFT-OUT-BY-SYLPH-SBX"

// isSecret judges a key or a variable by its name.
func isSecret(key string) bool {
	const parts words = "token passw passphrase secret credential auth cookie header keyfile apikey bearer basic connectionstring"
	const endings words = "key keys pass pwd login _pat .pat -pat _pw .pw _username client_cert client-cert"
	key = strings.ToLower(key)
	if !strings.Contains(key, "authoriz") {
		key = strings.ReplaceAll(strings.ReplaceAll(key, "author", ""), "jobserver-auth", "")
	}
	return key == "otp" || parts.any(func(part string) bool { return strings.Contains(key, part) }) ||
		endings.any(func(ending string) bool { return strings.HasSuffix(key, ending) })
}

// isBundlerLogin knows a key such as BUNDLE_GEMS__EXAMPLE__ORG, whose value is that host's login.
func isBundlerLogin(key, value string) bool {
	const tables words = "BUNDLE_BUILD BUNDLE_MIRROR BUNDLE_LOCAL BUNDLE_GEM"
	table, _, dotted := strings.Cut(key, "__")
	return strings.HasPrefix(key, "BUNDLE_") && (dotted && !tables.has(table) ||
		!dotted && strings.Contains(key+value, ":") && !strings.HasPrefix(key, "BUNDLE_WITH") && key != "BUNDLE_ONLY")
}

// isOwnGradleProperty knows the keys that a build script made up, for its logins as a rule.
func isOwnGradleProperty(key, value string) bool {
	const tools words = "org.gradle. systemProp. kotlin. android."
	return !tools.any(func(start string) bool { return strings.HasPrefix(key, start) }) &&
		value != "true" && value != "false" && !strings.HasPrefix(value, "http")
}

// scrub takes the secrets out of a value whose name is harmless.
func scrub(value string) string {
	if len(value) >= 20 && !strings.ContainsAny(value, " /.:") && isToken(value) {
		return leftOut
	}
	const separators = " \t\n\"',;|&<>{}[]"
	var out strings.Builder
	announced := false // the word before says that a secret follows
	for rest := withoutCredentials(value); rest != ""; {
		end := strings.IndexAny(rest, separators)
		if end < 0 {
			end = len(rest)
		}
		word := rest[:end]
		name, assigned, assigns := strings.Cut(word, "=")
		if inner, value, again := strings.Cut(assigned, "="); again && !isSecret(name) { // as in args=-Dpassword=x
			name, assigned = name+"="+inner, value
		}
		switch {
		case word == "":
		case strings.Contains(word, "://") && !strings.Contains(word, "file://"):
			word, announced = withoutPathTokens(word), false
		case announced && !words("bearer basic token").has(strings.ToLower(word)), hasTokenPrefix(word):
			word, announced = leftOut, false
		case assigns && assigned == "" && isSecret(name) && end < len(rest) && strings.ContainsRune(`"'`, rune(rest[end])) && isLiteral(rest[end+1:]):
			end += 1 + strings.IndexByte(rest[end+1:]+rest[end:end+1], rest[end])
			word = name + "=" + rest[len(word):len(word)+1] + leftOut
		case assigns && (mayBeSecret(name, assigned) && isLiteral(assigned) && isSecret(name) || hasTokenPrefix(assigned)):
			word = name + "=" + leftOut
		default:
			announced = announced || strings.EqualFold(word, "bearer") ||
				!assigns && (strings.HasPrefix(word, "--") || strings.HasSuffix(word, ":")) && isSecret(strings.TrimSuffix(word, ":"))
		}
		next := min(end+1, len(rest))
		out.WriteString(word + rest[min(end, len(rest)):next])
		rest = rest[next:]
	}
	return out.String()
}

// mayBeSecret takes a short value for a setting, as in MAX_TOKENS=10, unless it is called a password.
func mayBeSecret(name, value string) bool {
	name = strings.ToLower(name)
	return len(value) > len("false") ||
		(strings.HasSuffix(name, "password") || strings.HasSuffix(name, "pw")) && !words("0 1 no yes on off true false").has(strings.ToLower(value))
}

// isLiteral reports whether a value starts as a secret may, and not as a path or an expansion.
func isLiteral(value string) bool {
	return value != "" && !words("$ ` \" ' / ~/ file:").any(func(start string) bool { return strings.HasPrefix(value, start) })
}

// hasTokenPrefix knows the tokens that say who issued them.
func hasTokenPrefix(word string) bool {
	const issuers words = "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- pypi-Ag rubygems_ sk- xoxb- xoxp- hf_ AKIA AKCp eyJ"
	isLong := func(piece string) bool { return len(piece) >= 16 }
	if strings.HasPrefix(word, "sk-") && !slices.ContainsFunc(strings.Split(word, "-"), isLong) { // a branch of someone with those initials
		return false
	}
	if rest, ok := strings.CutPrefix(word, "npm_"); ok { // as do npm's variables
		return len(rest) == 36 && !strings.Contains(rest, "_")
	}
	return len(word) >= 20 && issuers.any(func(start string) bool { return strings.HasPrefix(word, start) })
}

// isToken reports whether text was made by a random generator, rather than of words.
func isToken(text string) bool {
	pieces := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	isUUID := len(text) == 36 && len(pieces) == 5 && strings.Trim(strings.ToLower(text), "-0123456789abcdef") == ""
	return isUUID || hasTokenPrefix(text) || slices.ContainsFunc(pieces, isRandom)
}

func isRandom(piece string) bool {
	letters, turns, wordy := 0, 0, 0
	for i, r := range piece {
		if unicode.IsLetter(r) {
			letters++
		}
		if before := rune(piece[max(i-1, 0)]); unicode.IsDigit(before) != unicode.IsDigit(r) || unicode.IsLower(before) && unicode.IsUpper(r) {
			turns++
		}
	}
	for run := range strings.FieldsFuncSeq(piece, func(r rune) bool { return !unicode.IsLower(r) }) {
		if len(run) >= 3 && strings.ContainsAny(run, "aeiouy") {
			wordy += len(run)
		}
	}
	return len(piece) >= 12 && letters > 2 && (turns >= 1 && 2*wordy < len(piece) || turns >= 4 && 4*wordy < 3*len(piece) || turns >= 4 && letters < len(piece) && len(piece) >= 20)
}

// withoutCredentials takes the password and the query out of every URL in text,
// and the user too, who may be a token, unless the URL is for ssh.
func withoutCredentials(text string) string {
	var out strings.Builder
	for text = withoutBareLogins(text); ; {
		before, rest, found := strings.Cut(text, "://")
		if out.WriteString(before); !found {
			return out.String()
		}
		end := strings.IndexAny(rest+" ", " \t\n\"'")
		if next := strings.Index(rest[:end], "://"); next >= 0 { // a list
			end = strings.LastIndexAny(rest[:next], ",|")
			if end < 0 {
				end = strings.IndexAny(rest+" ", " \t\n\"'")
			}
		}
		out.WriteString("://" + bareAddress(rest[:end], strings.HasSuffix(before, "ssh")))
		text = rest[end:]
	}
}

// withoutBareLogins makes HOST:PORT of each USER:PASSWORD@HOST:PORT, as people name a proxy.
func withoutBareLogins(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'", r) }) {
		user, _, _ := strings.Cut(word, ":")
		address := word[strings.LastIndexByte(user, '=')+1:]
		at := strings.LastIndexByte(address, '@')
		_, port, _ := strings.Cut(strings.TrimRight(address[at+1:], "/;,"), ":")
		if _, err := strconv.ParseUint(port, 10, 16); err == nil && at > 0 && strings.Contains(address[:at], ":") && !strings.Contains(word, "://") {
			text = strings.Replace(text, address, address[at+1:], 1)
		}
	}
	return text
}

func bareAddress(address string, keepUser bool) string {
	// People leave / and @ unescaped in passwords, while a scope's name in a path follows a /.
	for at := strings.LastIndexByte(address, '@'); at >= 0; at = strings.LastIndexByte(address[:at], '@') {
		if at > 0 && address[at-1] == '/' {
			continue
		}
		user, _, _ := strings.Cut(address[:at], ":")
		if address = address[at+1:]; keepUser {
			address = user + "@" + address
		}
		break
	}
	if start := strings.IndexByte(address, '?'); start >= 0 {
		end := start + strings.IndexAny(address[start:]+",", ",|")
		address = address[:start] + address[end:]
	}
	return address
}

func withoutPathTokens(url string) string {
	scheme, address, _ := strings.Cut(url, "://")
	segments := strings.Split(address, "/")
	for i := 1; i < len(segments); i++ {
		if isToken(segments[i]) || len(segments[i]) >= 8 && words("t token tokens priv").has(segments[i-1]) {
			segments[i] = leftOut
		}
	}
	return scheme + "://" + strings.Join(segments, "/")
}
