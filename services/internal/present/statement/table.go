// Package statement formats invoices and usage. It produces printable documents for people, and tables for programs,
// either plain or in the FOCUS 1.2 format. In every format, text that users supplied is treated only as text.
package statement

import (
	"encoding/csv"
	"io"
	"strings"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// A Table is rows of cells under their columns.
type Table struct {
	Columns []Column
	Rows    [][]string
}

// A Column holds either numbers that Ebb has worked out, or text from anywhere.
type Column struct {
	Name    string
	Numeric bool
}

// A field is a column, and how an item fills it.
type field[T any] struct {
	Column
	cell func(T) string
}

func text[T any](name string, cell func(T) string) field[T] {
	return field[T]{Column{Name: name}, cell}
}

func numeric[T any](name string, cell func(T) string) field[T] {
	return field[T]{Column{Name: name, Numeric: true}, cell}
}

func tabulate[T any](items []T, fields ...field[T]) Table {
	return Table{
		Columns: codec.Each(fields, func(f field[T]) Column { return f.Column }),
		Rows: codec.Each(items, func(item T) []string {
			return codec.Each(fields, func(f field[T]) string { return f.cell(item) })
		}),
	}
}

// WriteCSV writes the table so that a spreadsheet takes no text for a formula.
func (t Table) WriteCSV(w io.Writer) error {
	records := [][]string{codec.Each(t.Columns, func(c Column) string { return c.Name })}
	for _, row := range t.Rows {
		record := make([]string, len(row))
		for i, cell := range row {
			record[i] = withoutControls(cell)
			if !t.Columns[i].Numeric && formulaic(cell) {
				record[i] = "'" + record[i]
			}
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// withoutControls replaces what a terminal would act on, since a report may be printed to one.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func formulaic(cell string) bool {
	return strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t\r\n") == 0
}
