package show

import (
	"cmp"
	"strings"
	"unicode"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Hint tells a job from others in a list of completions.
func Hint(job *ebbv1.Job) string {
	return Word(job.GetState()) + ": " + Inert(shorten(cmp.Or(job.GetName(), strings.Join(job.GetCommand(), " ")), 40))
}

// Inert drops whatever a shell could act on.
func Inert(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_./@+…", r) {
			return r
		}
		return -1
	}, text)
}
