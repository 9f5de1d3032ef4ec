package show

import (
	"io"
	"slices"
	"unicode/utf8"
)

// A Screen is a writer on which lists should keep within a width.
type Screen struct {
	io.Writer
	Width int
}

const (
	gap = 2 // between columns
	// A column is cut to readable, and no further, while there are others to leave out.
	readable = 20
	legible  = 8
)

// A give says what a list may lose to fit a screen, by its headings. Ids, names that are typed in
// commands, and figures are never cut.
type give struct {
	cut  []string
	omit []string // the least missed first
}

// fitted writes a table whose first row is its headings.
func fitted(w io.Writer, rows [][]string, g give) error {
	if screen, ok := w.(Screen); ok {
		rows = g.fit(rows, screen.Width)
	}
	return Table(w, rows)
}

type column struct {
	heading      string
	index, width int
}

func (g give) fit(rows [][]string, width int) [][]string {
	columns := make([]column, len(rows[0]))
	for i, heading := range rows[0] {
		columns[i] = column{heading: heading, index: i}
		for _, row := range rows {
			columns[i].width = max(columns[i].width, utf8.RuneCountInString(Text(row[i])))
		}
	}
	for _, heading := range g.omit {
		if g.narrow(slices.Clone(columns), width, readable) {
			break
		}
		columns = slices.DeleteFunc(columns, func(c column) bool { return c.heading == heading })
	}
	g.narrow(columns, width, legible)

	fitted := make([][]string, len(rows))
	for i, row := range rows {
		for _, c := range columns {
			fitted[i] = append(fitted[i], shorten(Text(row[c.index]), c.width))
		}
	}
	return fitted
}

// narrow cuts the widest columns that may be, down to a least width, and reports whether all then fit.
func (g give) narrow(columns []column, width, least int) bool {
	excess := gap*(len(columns)-1) - width
	for _, c := range columns {
		excess += c.width
	}
	for ; excess > 0; excess-- {
		var widest *column
		for i, c := range columns {
			if slices.Contains(g.cut, c.heading) && c.width > max(least, len(c.heading)) &&
				(widest == nil || c.width > widest.width) {
				widest = &columns[i]
			}
		}
		if widest == nil {
			return false
		}
		widest.width--
	}
	return true
}
