package show

import (
	"cmp"
	"io"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Tokens writes a line for each token.
func Tokens(w io.Writer, tokens []*ebbv1.Token) error {
	rows := [][]string{{"ID", "USER", "ROLE", "CREATED", "BY"}}
	for _, t := range tokens {
		rows = append(rows, []string{t.GetId(), t.GetUser(), Word(t.GetRole()), clock(t.GetCreateTime()), cmp.Or(t.GetCreator(), "ebb up")})
	}
	return Table(w, rows)
}
