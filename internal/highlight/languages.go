package highlight

import (
	"strings"
	"sync"
)

// syntax has the rules for colouring one language.
type syntax struct {
	keywords map[string]bool
	comments []string // These open a comment that runs to the end of the line.
	spans    []span   // A longer opening mark must come before a shorter one.
	// byLine, if set, replaces all other rules: a line's first character gives its class.
	byLine map[byte]Class

	anyCase bool // Keywords may be in any letter case.
	keys    bool // A word before a colon is a key.
	prose   bool // Bare words may hold hyphens and apostrophes.
	tags    bool // A word after "<" is a tag.
}

// span is a string or a comment between two marks.
type span struct {
	open, close                  string
	class                        Class
	multiline, raw, oneCharacter bool
}

func words(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

var constants = sync.OnceValue(func() map[string]bool {
	return words("true false null nil undefined nullptr iota True False None TRUE FALSE NULL NA NaN nothing")
})

var languages = sync.OnceValue(func() map[string]*syntax {
	var (
		double    = span{open: `"`, close: `"`, class: Quoted}
		single    = span{open: "'", close: "'", class: Quoted}
		character = span{open: "'", close: "'", class: Quoted, oneCharacter: true}
		triple    = span{open: `"""`, close: `"""`, class: Quoted, multiline: true}
		ticks     = span{open: "`", close: "`", class: Quoted, multiline: true, raw: true}
		starred   = span{open: "/*", close: "*/", class: Comment, multiline: true, raw: true}
		slashes   = []string{"//"}
		hash      = []string{"#"}
	)
	const flow = "if else for while do break continue return switch case default "
	const objects = flow + "class new this try catch finally throw public private protected static import enum interface extends "
	byName := map[string]*syntax{}
	add := func(names string, rules syntax, keywords string) {
		rules.keywords = words(keywords)
		for name := range strings.FieldsSeq(names) {
			byName[name] = &rules
		}
	}
	add("python py python3 ipython pycon", syntax{comments: hash, spans: []span{triple, {open: "'''", close: "'''", class: Quoted, multiline: true}, double, single}},
		"and as assert async await break case class continue def del elif else except finally for from global if import in is lambda match nonlocal not or pass raise return try while with yield")
	add("go golang", syntax{comments: slashes, spans: []span{starred, double, ticks, character}},
		"break case chan const continue default defer else fallthrough for func go goto if import interface map package range return select struct switch type var")
	add("javascript js jsx mjs cjs typescript ts tsx", syntax{comments: slashes, spans: []span{starred, double, single, ticks}},
		objects+"as async await const declare delete export from function implements in instanceof keyof let of readonly super type typeof var void yield")
	add("rust rs", syntax{comments: slashes, spans: []span{starred, double, character}},
		"as async await break const continue crate dyn else enum extern fn for if impl in let loop match mod move mut pub ref return self Self static struct super trait type unsafe use where while")
	add("c h cpp c++ cc hpp cuda objc", syntax{comments: slashes, spans: []span{starred, double, character}},
		objects+"auto bool char const constexpr define delete double endif extern float goto ifdef ifndef include inline int long namespace operator pragma short signed sizeof struct template typedef typename union unsigned using virtual void volatile")
	add("java kotlin kt scala csharp cs c# swift dart groovy", syntax{comments: slashes, spans: []span{starred, triple, double, single}},
		objects+"abstract as async await bool boolean const def double final float foreach fun func guard implements in int is let long match namespace object override package protocol record sealed struct super throws using val var void when")
	add("php", syntax{comments: []string{"//", "#"}, spans: []span{starred, double, single}}, objects+"as const echo elseif fn foreach function implements match namespace require use")
	add("ruby rb elixir ex perl pl", syntax{comments: hash, spans: []span{double, single}},
		"and begin break case class def defmodule defp do else elsif end ensure fn for if in module my next not or require rescue return self sub then unless until use when while yield")
	add("r julia jl", syntax{comments: hash, spans: []span{triple, double, single}, prose: true},
		"begin break catch const do else elseif end for function if import in let module next repeat return struct try using while")
	add("lua", syntax{comments: []string{"--"}, spans: []span{double, single}}, "and break do else elseif end for function goto if in local not or repeat return then until while")
	add("haskell hs elm", syntax{comments: []string{"--"}, spans: []span{double, character}}, "case class data deriving do else if import in instance let module newtype of then type where")
	add("sh bash zsh shell console fish make makefile powershell ps1", syntax{comments: hash, spans: []span{double, single}, prose: true},
		"case cd do done echo elif else esac exit export fi for function if in local return set source sudo then until while")
	add("dockerfile docker", syntax{comments: hash, spans: []span{double, single}, prose: true}, "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL RUN USER VOLUME WORKDIR")
	add("sql sqlite postgresql postgres mysql", syntax{comments: []string{"--"}, spans: []span{starred, single}, anyCase: true},
		"all alter and as asc between by case create cross default delete desc distinct drop else end exists foreign from group having in index inner insert into is join key left like limit not offset on or order outer over partition primary references returning right select set table then union unique update values view when where with")
	add("json jsonc jsonl json5", syntax{comments: slashes, spans: []span{starred, double}, keys: true}, "")
	add("yaml yml toml ini env dotenv hcl terraform", syntax{comments: hash, spans: []span{triple, double, single}, keys: true, prose: true}, "")
	add("css scss less", syntax{spans: []span{starred, double, single}, keys: true, prose: true}, "important import keyframes media supports")
	add("html xml svg vue svelte", syntax{spans: []span{{open: "<!--", close: "-->", class: Comment, multiline: true, raw: true}, double}, tags: true, prose: true}, "")
	add("diff patch", syntax{byLine: map[byte]Class{'+': Added, '-': Removed, '@': Function}}, "")
	return byName
})
