package table

import (
	"fmt"
	"slices"
	"strings"
)

// sampleLines is how many lines of a text without a header are looked at.
const sampleLines = 5000

// isTitle goes by how little a line says, since a spreadsheet pads a title to the width of the rows.
func isTitle(cells []string) bool { return filled(cells) <= 2 }

// Sample returns the first rows of a text without a header: those of the commonest width, which is at least four.
func (t Text) Sample() [][]string {
	_, rows := t.sample()
	return rows
}

// sample tries commas last, since they also turn up within cells.
func (t Text) sample() (dialect, [][]string) {
	var lines []string
	for l := range t.Lines() {
		lines = append(lines, l.Text[:min(len(l.Text), maxHeaderBytes)])
		if len(lines) == sampleLines {
			break
		}
	}
	quoted := slices.ContainsFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, `"`) && strings.Contains(line, `"|"`)
	})
	for _, separator := range "|\t;," {
		d, byWidth, width := dialect{separator: separator, quoted: quoted || separator != '|'}, map[int][][]string{}, 0
		for _, line := range lines {
			if cells := d.cells(line); !isTitle(cells) {
				byWidth[len(cells)] = append(byWidth[len(cells)], cells)
				if len(byWidth[len(cells)]) > len(byWidth[width]) {
					width = len(cells)
				}
			}
		}
		if width >= 4 && 3*len(byWidth[width]) >= len(lines) {
			return d, byWidth[width]
		}
	}
	return dialect{separator: '|'}, nil
}

// Assume returns the header that a text would have, if it began with one of these names.
func (t Text) Assume(names []string, wanted Layout) (Header, error) {
	d, rows := t.sample()
	if len(rows) > 0 && len(rows[0]) == len(names)+1 &&
		!slices.ContainsFunc(rows, func(cells []string) bool { return cells[len(names)] != "" }) {
		names = append(slices.Clone(names), "") // a separator ends each line
	}
	if len(rows) > 0 && len(rows[0]) != len(names) {
		return Header{}, fmt.Errorf("%d columns are named, but the rows of %s have %d",
			len(names), t.Name, len(rows[0]))
	}
	h := Header{text: t, wanted: wanted, names: names, dialect: d, assumed: true}
	for l := range t.Lines() {
		if l.Number > maxLinesAbove || !isTitle(d.cells(l.Text)) {
			break
		}
		h.line = l
	}
	return h, nil
}
