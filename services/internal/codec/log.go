package codec

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// Commits is a log from its beginning, wherever it is kept. An error is the last that it yields.
type Commits = iter.Seq2[event.Commit, error]

// DecodeCommits returns the entries of a log as plain events.
func DecodeCommits(entries iter.Seq2[events.Entry, error]) Commits {
	return func(yield func(event.Commit, error) bool) {
		for entry, err := range entries {
			var commit event.Commit
			if err == nil {
				commit, err = DecodeCommit(entry)
			}
			if !yield(commit, err) || err != nil {
				return
			}
		}
	}
}

// EventType returns the name of an event's kind, such as job_submitted.
func EventType(e *ebbv1.Event) protoreflect.Name {
	message := e.ProtoReflect()
	return message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name()
}

// ParseEventType reads the name of a kind of event. Its error suggests the one that was meant.
func ParseEventType(text string) (protoreflect.Name, error) {
	kinds := new(ebbv1.Event).ProtoReflect().Descriptor().Fields()
	names := make([]string, kinds.Len())
	for i := range names {
		names[i] = string(kinds.Get(i).Name())
	}
	if slices.Contains(names, text) {
		return protoreflect.Name(text), nil
	}
	// What happened says more than what it happened to: job_evicted is attempt_evicted, not job_ended.
	text = strings.ToLower(fmt.Sprintf("%.60s", text))
	verb := text[strings.LastIndexAny(text, "_-. ")+1:]
	alike := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, verb) })
	if len(alike) == 0 {
		alike = names
	}
	nearest := slices.MinFunc(alike, func(a, b string) int {
		return levenshtein.ComputeDistance(text, a) - levenshtein.ComputeDistance(text, b)
	})
	return "", fmt.Errorf("which is not a type of event; did you mean %s? The types are %s",
		nearest, strings.Join(names, ", "))
}
