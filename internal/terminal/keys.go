package terminal

import (
	"io"
	"strings"
	"unicode/utf8"
)

// Keys are named by what an xterm sends for them.
const (
	escape     = "\x1b"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"

	ctrlA, ctrlB, ctrlC, ctrlD, ctrlE, ctrlF = "\x01", "\x02", "\x03", "\x04", "\x05", "\x06"
	ctrlK, ctrlL, ctrlN, ctrlP, ctrlR        = "\x0b", "\x0c", "\x0e", "\x10", "\x12"
	ctrlU, ctrlW, ctrlY                      = "\x15", "\x17", "\x19"

	backspace, deleteKey = "\x7f", "\x1b[3~"
	altB, altF           = "\x1bb", "\x1bf"
	altEnter             = "\x1b\r"
)

// aliases maps a key to another that has the same effect.
var aliases = map[string]string{
	"\n": "\r", "\b": backspace, "\x1b\x7f": ctrlW,
	"\x1b[A": ctrlP, "\x1b[B": ctrlN, "\x1b[C": ctrlF, "\x1b[D": ctrlB,
	"\x1b[H": ctrlA, "\x1b[1~": ctrlA, "\x1b[7~": ctrlA, "\x1b[F": ctrlE, "\x1b[4~": ctrlE, "\x1b[8~": ctrlE,
	"\x1b[1;5C": altF, "\x1b[1;3C": altF, "\x1b[1;5D": altB, "\x1b[1;3D": altB,
	"\x1b\n": altEnter, "\x1b[13;2u": altEnter, "\x1b[27;2;13~": altEnter,
}

// readKey reads a character or a sequence, and no byte beyond it, so that the next reader gets what was typed ahead.
func readKey(keys io.Reader) (string, error) {
	var key []byte
	next := make([]byte, 1)
	for !isCompleteKey(key) {
		if _, err := io.ReadFull(keys, next); err != nil {
			return "", err
		}
		key = append(key, next[0])
	}
	return strings.Replace(string(key), escape+"O", escape+"[", 1), nil
}

func isCompleteKey(key []byte) bool {
	switch {
	case len(key) == 0 || key[0] != escape[0]:
		return utf8.FullRune(key)
	case len(key) > 1 && (key[1] == '[' || key[1] == 'O'):
		last := key[len(key)-1]
		return len(key) > 2 && (last < '0' || last > '?') // Bytes in that range are parameters.
	}
	return utf8.FullRune(key[1:])
}

// readPaste reads up to the end of a paste, so that its line ends do not send the message.
func readPaste(keys io.Reader) (string, error) {
	var pasted strings.Builder
	next := make([]byte, 1)
	for !strings.HasSuffix(pasted.String(), pasteEnd) {
		if _, err := io.ReadFull(keys, next); err != nil {
			return "", err
		}
		pasted.WriteByte(next[0])
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", pasteEnd, "").Replace(pasted.String()), nil
}
