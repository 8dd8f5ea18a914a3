package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"perch/internal/secret"
)

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	secretName = lazyRegexp(`(?i)key|token|secret|pass(w|ph|$|[^a-z])|pwd|auth($|[^o]|oriz)|credential|cookie|session|bearer|signature|private|webhook|(^|[^a-z])(pat|pin|sig|jwt|dsn|pw)($|[^a-z])`)
	// harmless are a short word or number, a list of such, a host, a version and a path.
	harmless   = lazyRegexp(`^(|\pL{1,15}(-\d{1,2})?([-_,./: ]+\pL{1,15}){0,4}(-\d)?(:\d+)?|-?\d{1,7}|\d+(\.\d+)+(:\d+)?|(~|\.{0,2}|[A-Za-z]:)[/\\][^+=\n]*)$`)
	isSwitch   = lazyRegexp(`^(?i:|true|false|yes|no|on|off|0|1|none)$`)
	knownToken = lazyRegexp(`^(sk[-_]|[pr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ|ntn_|lin_api_|tvly-)\S{8,}$`)
	opaque     = lazyRegexp(`^[\w+=-]{20,}$`)
	authScheme = lazyRegexp(`^(?i:bearer|basic|token) +`)
	urlParts   = lazyRegexp(`^([A-Za-z][\w+.:-]*://)(?:([^/]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?(#.*)?$`)
	namedValue = lazyRegexp(`(?s)^(-{0,2}[A-Za-z][\w.-]*)(=|: *)(.+)$`)
	secretPair = lazyRegexp(`(?i)(key|token|secret|password|pwd)\\?["']?\s*[:=]\s*\S`)
)

// concealer puts references in the place of a server's secret values.
type concealer struct {
	// keep stores a value that label describes, and returns its reference.
	keep func(label, value string) string
}

func (c concealer) server(s *Server) {
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			values[name] = c.variable(name, values[name])
		}
	}
	s.URL = c.address(s.URL)
	s.ClientSecret = c.secret("client secret", s.ClientSecret)
	flag := ""
	for i, arg := range s.Args {
		s.Args[i], flag = c.argument(flag, arg), ""
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
}

// secret keeps a value, unless it is a reference already. A scheme before it stays readable.
func (c concealer) secret(label, value string) string {
	scheme := authScheme().FindString(value)
	value = value[len(scheme):]
	if value == "" {
		return scheme
	}
	if !reference().MatchString(value) {
		return scheme + c.keep(label, value)
	}
	return scheme + value
}

// variable takes a variable's or a header's value for a secret unless it is evidently none.
func (c concealer) variable(name, value string) string {
	switch {
	case isSwitch().MatchString(value):
		return value
	case urlParts().MatchString(value) && (!secretName().MatchString(name) || reference().MatchString(value)):
		return c.address(value)
	case secretName().MatchString(name) || knownToken().MatchString(value) || !harmless().MatchString(value):
		return c.secret(name, value)
	default:
		return value
	}
}

// argument takes an argument for a secret only where it, or the flag before it, says so.
func (c concealer) argument(flag, arg string) string {
	named := namedValue().FindStringSubmatch(arg)
	switch {
	case urlParts().MatchString(arg):
		return c.address(arg)
	case isSwitch().MatchString(arg) || reference().MatchString(arg) || strings.HasPrefix(arg, "~"):
		return arg
	case secretName().MatchString(flag) && !strings.HasPrefix(arg, "-") && !strings.HasPrefix(flag, "--no-"):
		return c.secret(flag, arg)
	case named != nil && (secretName().MatchString(named[1]) && named[2] != ":" || slices.Contains([]string{"-e", "--env", "-H", "--header"}, flag)):
		return named[1] + named[2] + c.variable(named[1], named[3])
	case named != nil && named[2] == "=":
		return named[1] + named[2] + c.argument("", named[3])
	case looksRandom(arg) || secretPair().MatchString(arg):
		return c.secret(cmp.Or(flag, "argument"), arg)
	default:
		return arg
	}
}

// address conceals a URL's password, and the parts of its path and query that look like keys.
func (c concealer) address(text string) string {
	parts := urlParts().FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	scheme, account, host := parts[1], parts[2], parts[3]
	path, query, fragment := parts[4], parts[5], parts[6]
	if user, password, has := cutOutsideReferences(account, ':'); has {
		account = user + ":" + c.secret("password", password) + "@"
	} else if account != "" {
		account = c.secret("user", account) + "@"
	}
	if secretPair().MatchString(host + path) { // a connection string
		return c.secret("url", text)
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if looksRandom(segment) {
			segments[i] = c.secret("url key", segment)
		}
	}
	if query != "" {
		pairs := strings.Split(query, "&")
		for i, pair := range pairs {
			if name, value, _ := strings.Cut(pair, "="); !isSwitch().MatchString(value) && (secretName().MatchString(name) || looksRandom(value)) {
				pairs[i] = name + "=" + c.secret(name, value)
			}
		}
		query = "?" + strings.Join(pairs, "&")
	}
	return scheme + account + host + strings.Join(segments, "/") + query + fragment
}

func cutOutsideReferences(text string, separator byte) (before, after string, found bool) {
	masked := reference().ReplaceAllStringFunc(text, func(match string) string { return strings.Repeat("$", len(match)) })
	if i := strings.IndexByte(masked, separator); i >= 0 {
		return text[:i], text[i+1:], true
	}
	return text, "", false
}

// looksRandom tells a key from a package's name by a long run that mixes letters and digits.
func looksRandom(text string) bool {
	runs := strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r == '_' })
	return knownToken().MatchString(text) || opaque().MatchString(text) && slices.ContainsFunc(runs, func(run string) bool {
		return len(run) >= 12 && strings.ContainsFunc(run, unicode.IsDigit)
	})
}

// Credentials are the values of a server's variables that are keys or passwords, and that no ordinary text would hold.
func (s Secrets) Credentials(server Server) (values []string) {
	const longWord = 12
	for _, name := range server.Variables() {
		value, _ := s.Lookup(name)
		ordinary := harmless().MatchString(value) && (len(value) < longWord || strings.ContainsAny(value, `/\`))
		if looksRandom(value) || secretName().MatchString(name) && !ordinary {
			values = append(values, value)
		}
	}
	return values
}

// Concealed returns the entry for showing, with [secret.Mask] for each value that should have been a reference.
func (s Server) Concealed() Server {
	s = s.clone()
	concealer{func(_, _ string) string { return secret.Mask }}.server(&s)
	return s
}

// Summary is the entry's URL or command line, for showing.
func (s Server) Summary() string {
	s = s.Concealed()
	return cmp.Or(s.URL, strings.Join(append([]string{s.Command}, s.Args...), " "))
}
