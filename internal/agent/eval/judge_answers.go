package eval

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	// A reply with more numbers than these could hold the right ones by chance.
	spareNumbers, numbersPerAnswer = 40, 5
	// pouredRows of a table are more than its head.
	pouredRows = 6
	// comparedBytes is how much of a table a reply is compared with.
	comparedBytes = 32 << 10
)

// Judge says what is wrong with the reply to the question of this index, or returns "" if it holds every answer.
func (t *TableCase) Judge(question int, reply string) (why string) {
	answers, numbers := t.Questions[question].Answers, numbersIn(reply)
	switch {
	case strings.TrimSpace(reply) == "":
		return "it gave no answer"
	case len(numbers) > spareNumbers+numbersPerAnswer*len(answers) || poursOut(t.start(), reply):
		return "it poured out the table, which is no answer"
	}
	missing := slices.DeleteFunc(slices.Clone(answers), func(label string) bool { return holds(reply, numbers, label) })
	if len(missing) > 0 {
		return fmt.Sprintf("the reply lacks %s", strings.Join(missing, " and "))
	}
	return ""
}

// start is the first rows of the table, or nothing if it cannot be read.
func (t *TableCase) start() string {
	file, err := t.open()
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, comparedBytes))
	return string(data)
}

// poursOut reports whether many lines of a reply each repeat a whole row.
func poursOut(table, reply string) bool {
	words := func(line string) []string {
		return strings.FieldsFunc(line, func(r rune) bool { return !isWordRune(r) })
	}
	var rows [][]string
	_, body, _ := strings.Cut(table, "\n")
	for line := range strings.Lines(body) {
		if row := words(line); len(row) > 1 {
			rows = append(rows, row)
		}
	}
	repeated := 0
	for line := range strings.Lines(reply) {
		said := words(line)
		if slices.ContainsFunc(rows, func(row []string) bool {
			return !slices.ContainsFunc(row, func(word string) bool { return !slices.Contains(said, word) })
		}) {
			repeated++
		}
	}
	return repeated >= min(pouredRows, max(len(rows), 3))
}

const numberSyntax = `[-−]?(?:\d{1,3}(?:,\d{3})+\b(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?`

var numberPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(numberSyntax) })

func parseNumber(text string) float64 {
	value, _ := strconv.ParseFloat(strings.NewReplacer(",", "", "−", "-").Replace(text), 64)
	return value
}

// numbersIn leaves out the digits within a name, as in "col2" or "Mar.2019". A dash after a word is no minus.
func numbersIn(text string) (numbers []float64) {
	for _, span := range numberPattern().FindAllStringIndex(text, -1) {
		found := text[span[0]:span[1]]
		if before, _ := utf8.DecodeLastRuneInString(text[:span[0]]); isWordRune(before) {
			unsigned := strings.TrimLeft(found, "-−")
			if unsigned == found {
				continue
			}
			found = unsigned
		}
		numbers = append(numbers, parseNumber(found))
	}
	return numbers
}

// isWordRune leaves out the scripts that put no space between words.
func isWordRune(r rune) bool {
	return r == '_' || unicode.IsDigit(r) || unicode.IsLetter(r) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func holds(reply string, numbers []float64, label string) bool {
	if number := strings.TrimSuffix(label, "%"); number != "" && numberPattern().FindString(number) == number {
		return slices.ContainsFunc(numbers, func(said float64) bool { return sameNumber(number, said) })
	}
	if holdsWords(reply, label) {
		return true
	}
	// A list may be written in many ways, so each of its items is looked for.
	items := strings.Split(label, ",")
	return len(items) > 1 && !slices.ContainsFunc(items, func(item string) bool {
		return !holds(reply, numbers, strings.Trim(item, ` []()'"`))
	})
}

// sameNumber rounds to two decimals, or to the label's own. A whole number has none of its own, so 5.4 is not 5.
func sameNumber(label string, said float64) bool {
	want := parseNumber(label)
	_, decimals, _ := strings.Cut(label, ".")
	if decimals != "" && !strings.ContainsAny(decimals, "eE") && math.Abs(said-want) <= 0.5000001*math.Pow10(-len(decimals)) {
		return true
	}
	return math.Round(100*said) == math.Round(100*want)
}

// holdsWords finds whole words in any case, so that "no" is not found in "know".
func holdsWords(reply, label string) bool {
	simple := func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }
	reply, label = simple(reply), simple(label)
	for from := 0; label != ""; from++ {
		i := strings.Index(reply[from:], label)
		if i < 0 {
			break
		}
		from += i
		before, _ := utf8.DecodeLastRuneInString(reply[:from])
		after, _ := utf8.DecodeRuneInString(reply[from+len(label):])
		if !isWordRune(before) && !isWordRune(after) {
			return true
		}
	}
	return false
}
