package statement

import (
	_ "embed"
	"html/template"
	"io"
	"strings"
	"sync"
)

// A Document is a report for people, on a terminal or on paper.
type Document struct {
	Title    string
	Caution  string // what a reader must not miss
	Facts    []Fact
	Sections []Section
	Totals   []Fact
	Notes    []string
}

// A Fact is a value with its name.
type Fact struct {
	Name, Value string
	Foremost    bool
}

// A Section is a table, perhaps with a heading.
type Section struct {
	Heading string
	Table
}

// add leaves out a table that has no rows.
func (d *Document) add(heading string, t Table) {
	if len(t.Rows) > 0 {
		d.Sections = append(d.Sections, Section{heading, t})
	}
}

//go:embed page.html
var pageTemplate string

var page = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageTemplate)) })

// WritePage writes documents as one HTML page that needs no other file. Each prints on sheets of its own.
func WritePage(w io.Writer, documents ...Document) error {
	title := "Invoices"
	if len(documents) == 1 {
		title = documents[0].Title
	}
	var html strings.Builder
	err := page().Execute(&html, struct {
		Title     string
		Documents []Document
	}{title, documents})
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, withoutControls(html.String()))
	return err
}
