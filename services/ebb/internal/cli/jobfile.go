package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

// readJobFile takes each of the job's flags for a key.
func (s *submission) readJobFile() error {
	text, err := readText(s.file)
	if err != nil {
		return err
	}
	keys := yamlwalk.Keys{"command": s.readCommand}
	s.flags.VisitAll(func(flag *pflag.Flag) {
		keys[flag.Name] = func(v yamlwalk.Value) { s.readFlag(flag, v) }
	})
	if err := yamlwalk.Walk([]byte(text), func(root yamlwalk.Value) { root.Mapping(keys) }); err != nil {
		return err
	}
	return s.settle()
}

func (s *submission) readCommand(v yamlwalk.Value) {
	if v.IsList() {
		s.request.Command = items(v)
	} else if !v.Empty() {
		s.request.Command = []string{"/bin/sh", "-c", scalar(v)}
	}
}

func (s *submission) readFlag(flag *pflag.Flag, v yamlwalk.Value) {
	if v.Empty() && !v.IsList() {
		v.Problem("has no value")
		return
	}
	values := items(v)
	if _, repeats := flag.Value.(pflag.SliceValue); !repeats && len(values) > 1 {
		values = []string{strings.Join(values, ",")}
	}
	for _, text := range values {
		err := s.set(flag, text)
		if _, raw := errors.AsType[*strconv.NumError](err); raw && flag.Value.Type() == "bool" {
			err = errors.New("expected true or false")
		}
		if err != nil {
			v.Problem("is %.80q, %v", text, err)
		}
	}
}

// items returns a list's items, a mapping's as KEY=VALUE or as a KEY that has no value, or a single value.
func items(v yamlwalk.Value) (list []string) {
	switch {
	case v.IsList():
		v.List(func(item yamlwalk.Value) { list = append(list, scalar(item)) })
	case v.IsMapping():
		v.Entries(func(key, value yamlwalk.Value) {
			if value.Empty() {
				list = append(list, scalar(key))
			} else {
				list = append(list, scalar(key)+"="+scalar(value))
			}
		})
	default:
		list = append(list, scalar(v))
	}
	return list
}

// scalar returns a single value as it was written, so that 1.10 and 007 stay that.
func scalar(v yamlwalk.Value) (text string) {
	yamlwalk.Into(&text, func(written string) (string, error) { return written, nil })(v)
	return text
}
