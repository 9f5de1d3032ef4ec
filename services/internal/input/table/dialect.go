package table

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"strings"
)

const separators = ",;\t|"

// A dialect is how lines are cut into cells: at a separator, or else at fixed places.
type dialect struct {
	separator rune
	quoted    bool
	starts    []int // of the columns, in bytes
}

// dialectsOf returns the ways in which a header might be cut, given the line below it.
func dialectsOf(header, below string) (dialects []dialect) {
	if strings.Contains(below, "- -") && strings.Trim(below, "- ") == "" {
		var starts []int
		for i := range len(below) {
			if below[i] == '-' && (i == 0 || below[i-1] == ' ') {
				starts = append(starts, i)
			}
		}
		dialects = append(dialects, dialect{starts: starts})
	}
	for _, separator := range separators {
		// Slurm quotes nothing, so a quote in its output is part of a name.
		dialects = append(dialects, dialect{
			separator: separator, quoted: separator != '|' || strings.Contains(header, `"`),
		})
	}
	return dialects
}

type record struct {
	line  int
	cells []string
}

// records cuts a text whose first line has a number. An error is the last that it yields.
func (d dialect) records(body string, first int) iter.Seq2[record, error] {
	if d.quoted && strings.Contains(body, `"`) {
		return d.quotedRecords(body, first)
	}
	return func(yield func(record, error) bool) {
		for l := range (Text{Body: body}).Lines() {
			if !yield(record{first + l.Number - 1, d.cut(l.Text)}, nil) {
				return
			}
		}
	}
}

func (d dialect) cut(line string) []string {
	if d.starts == nil {
		return strings.Split(line, string(d.separator))
	}
	cells := make([]string, len(d.starts))
	for i := len(cells) - 1; i >= 0; i-- {
		start := min(d.starts[i], len(line))
		line, cells[i] = line[:start], line[start:]
	}
	return cells
}

func (d dialect) quotedRecords(body string, first int) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		reader := csv.NewReader(strings.NewReader(body))
		reader.Comma, reader.FieldsPerRecord = d.separator, -1
		reader.TrimLeadingSpace = d.separator != '\t' // which would swallow empty cells
		for {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			if bad, ok := errors.AsType[*csv.ParseError](err); ok {
				yield(record{line: first + bad.StartLine - 1}, bad.Err)
				return
			}
			if line, _ := reader.FieldPos(0); !yield(record{first + line - 1, cells}, nil) {
				return
			}
		}
	}
}

// cells cuts one line, or returns nil if its quotes are amiss.
func (d dialect) cells(line string) []string {
	for r, err := range d.records(line, 1) {
		if err == nil {
			return r.cells
		}
	}
	return nil
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}
