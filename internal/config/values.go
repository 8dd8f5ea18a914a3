package config

import (
	"strconv"
	"strings"
	"time"
)

// ParseTruth reads true and false as people write them.
func ParseTruth(text string) (truth, known bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	default:
		return false, false
	}
}

// ParseDuration reads a duration as people write it: "1h 30m", or a number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	return time.ParseDuration(strings.ReplaceAll(text, " ", ""))
}

// FormatDuration leaves out zero units: 30m, and not 30m0s.
func FormatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

var keySeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// FoldKey makes startup_timeout, startup-timeout and startupTimeout one key.
func FoldKey(key string) string { return strings.ToLower(keySeparators.Replace(key)) }
