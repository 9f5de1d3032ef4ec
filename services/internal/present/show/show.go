// Package show formats the API's messages as text for people to read.
package show

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Table writes rows of cells in columns. Whatever the cells hold stays text on a terminal.
func Table(w io.Writer, rows [][]string) error {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, gap, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, Text(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	err := columns.Flush()
	for line := range strings.Lines(text.String()) {
		if err == nil {
			_, err = fmt.Fprintln(w, strings.TrimRight(line, " \n"))
		}
	}
	return err
}

// Facts are rows of a name and a value. A row without a name continues the one above, and one
// without a value is not to be shown.
type Facts = [][]string

// facts writes them in two columns.
func facts(w io.Writer, rows Facts) error {
	return Table(w, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// Text escapes whatever a terminal would act on.
func Text(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }) && utf8.ValidString(s) {
		return s
	}
	quoted := strconv.QuoteToGraphic(s)
	return quoted[1 : len(quoted)-1]
}

// Lines is Text for a message of several lines. Unlike Text, it leaves quotation marks and backslashes as they are.
func Lines(s string) string {
	var text strings.Builder
	for _, r := range s { // a byte that is not UTF-8 comes as the replacement character
		if r == '\n' {
			text.WriteRune(r)
		} else {
			text.WriteString(Text(string(r)))
		}
	}
	return text.String()
}

// JSON escapes the control characters that JSON allows in a string, which are DEL and those from U+0080 to U+009F.
func JSON(document string) string {
	var text strings.Builder
	for _, r := range document {
		if r >= unicode.MaxASCII && unicode.IsControl(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// Word turns the name of an enum's value into words: OUTCOME_NODE_LOST gives "node lost".
func Word(value fmt.Stringer) string {
	_, name, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(value.String(), "NODE_"), "DRAIN_"), "_")
	if name == "UNSPECIFIED" {
		return ""
	}
	return strings.ReplaceAll(strings.ToLower(name), "_", " ")
}

func number(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func unlessZero(x float64) string {
	if x == 0 {
		return ""
	}
	return number(x)
}

func duration(d *durationpb.Duration) string { return unit.FormatDuration(d.AsDuration()) }

func roughly(d time.Duration) string {
	if d < 10*time.Second {
		return unit.FormatDuration(max(0, d).Round(10 * time.Millisecond))
	}
	return unit.FormatDuration(d.Round(time.Second))
}

func clock(t *timestamppb.Timestamp) string { return clockIn(time.Local, t) }

func clockIn(zone *time.Location, t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().In(zone).Format(time.DateTime)
}

// when writes a time in the zone of now, and how far off it is if it has yet to come.
func when(t *timestamppb.Timestamp, now time.Time) string {
	if left := t.AsTime().Sub(now).Round(time.Second); left > 0 {
		return fmt.Sprintf("%s (in %s)", clockIn(now.Location(), t), unit.FormatDuration(left))
	}
	return clockIn(now.Location(), t)
}

func percent(fraction float64) string {
	if fraction > 0 && fraction < 0.001 {
		return strconv.FormatFloat(100*fraction, 'g', 3, 64) + "%"
	}
	return strconv.FormatFloat(100*fraction, 'f', 2, 64) + "%"
}

func amount(micros int64, currency string, sample bool) string {
	text := money.Micros(micros).String() + " " + currency
	if sample && micros != 0 {
		text += " (sample price)"
	}
	return text
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// shellWords writes a command so that it could be pasted into a shell.
func shellWords(command []string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./=:,+@%", r)
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = word
		if word == "" || strings.ContainsFunc(word, special) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func shorten(s string, most int) string {
	if runes := []rune(s); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return s
}

// clauses joins those that are not empty.
func clauses(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
