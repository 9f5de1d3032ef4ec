package sbatch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
)

// digits reads what a pattern has matched as a few digits, or as none.
func digits(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

var (
	signalFormat = lazy.Regexp(`^(?:([BR]{1,2}):)?(?:SIG)?([A-Z0-9]+)(?:@(\d{1,7}))?$`)
	linuxSignals = map[string]string{
		"1": "HUP", "2": "INT", "3": "QUIT", "6": "ABRT", "9": "KILL", "10": "USR1", "12": "USR2", "14": "ALRM",
		"15": "TERM", "18": "CONT", "20": "TSTP", "23": "URG", "24": "XCPU", "28": "WINCH",
	}
)

func (r *reader) signal(text string) error {
	match := signalFormat().FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return SyntaxError{errors.New("expected a signal and seconds, such as B:USR1@120")}
	}
	name := cmp.Or(linuxSignals[match[2]], match[2])
	if !slices.Contains(work.WarningSignals(), work.Signal(name)) {
		return SyntaxError{fmt.Errorf("expected one of the signals %v, or its number", work.WarningSignals())}
	}
	r.job.Warning = &ebbv1.SlurmWarning{
		Signal: name, ShellOnly: strings.Contains(match[1], "B"),
		Before: durationpb.New(time.Duration(digits(cmp.Or(match[3], "60"))) * time.Second),
	}
	return nil
}

var (
	jobID      = lazy.Regexp(`^\d+(_\d+|_\*)?$`)
	conditions = map[string]ebbv1.Condition{
		"after":      ebbv1.Condition_CONDITION_STARTED,
		"afterany":   ebbv1.Condition_CONDITION_ENDED,
		"afterok":    ebbv1.Condition_CONDITION_SUCCEEDED,
		"afternotok": ebbv1.Condition_CONDITION_FAILED,
	}
)

func (r *reader) dependency(text string) error {
	kind := "afterany"
	for item := range strings.FieldsFuncSeq(strings.ToLower(text), func(c rune) bool { return c == ',' }) {
		if item == "singleton" {
			r.Request.Singleton = true
			continue
		}
		ids := item // after a comma, an id alone continues the list before it
		if !jobID().MatchString(item) {
			kind, ids, _ = strings.Cut(item, ":")
		}
		for id := range strings.SplitSeq(ids, ":") {
			condition, known := conditions[kind]
			if !known || !jobID().MatchString(id) {
				return unsupported("expected singleton, or after, afterany, afterok or afternotok with job ids, " +
					"as in afterok:17:18, and no ? or +")
			}
			r.Request.Dependencies = append(r.Request.Dependencies,
				&ebbv1.Dependency{JobId: strings.TrimSuffix(id, "_*"), Condition: condition})
		}
	}
	return nil
}

func (r *reader) killOnInvalidDependency(text string) error {
	if !strings.EqualFold(text, "yes") {
		r.ignore("a job always ends when a dependency can no longer be met")
	}
	return nil
}

func (r *reader) array(text string) error {
	r.Request.Array = strings.TrimSuffix(strings.NewReplacer("[", "", "]", "").Replace(text), "%0") // %0 is no limit
	return nil
}

func (r *reader) nice(text string) error {
	const most = 1000
	n, err := strconv.ParseInt(cmp.Or(text, "100"), 10, 32)
	if err != nil {
		return errors.New("expected a whole number")
	}
	r.Request.Priority = int32(max(-most, min(-n, most)))
	return nil
}

func (r *reader) openMode(text string) error {
	mode := strings.ToLower(text)
	if mode == "" || !strings.HasPrefix("append", mode) && !strings.HasPrefix("truncate", mode) {
		return SyntaxError{errors.New("expected append or truncate")}
	}
	r.job.AppendOutput, r.Request.Env["SLURM_OPEN_MODE"] = mode[0] == 'a', mode[:1]
	return nil
}

func (r *reader) distribution(text string) error {
	if size, plane := strings.CutPrefix(text, "plane="); plane {
		text, r.Request.Env["SLURM_DIST_PLANESIZE"] = "plane", size
	}
	r.Request.Env["SLURM_DISTRIBUTION"] = text
	return nil
}

// image reads Pyxis's form, in which # follows the registry.
func (r *reader) image(text string) error {
	if strings.HasSuffix(text, ".sqsh") || strings.IndexAny(text, "./") == 0 {
		return unsupported("an image must come from a registry")
	}
	r.Request.Image = strings.Replace(strings.TrimPrefix(text, "docker://"), "#", "/", 1)
	return nil
}

func (r *reader) nodeList(text string) (err error) {
	r.size.RequiredNodes, err = nodeNames(text)
	return err
}

func (r *reader) exclude(text string) (err error) {
	r.Request.ExcludeNodes, err = nodeNames(text)
	return err
}

func (r *reader) nodeFile(path string) error {
	if !strings.Contains(path, "/") {
		path = "./" + path
	}
	return r.nodeList(path)
}

// nodeNames reads a list of nodes, or the file that has one if there is a slash in it. It drops repeats.
func nodeNames(list string) (_ []string, err error) {
	if strings.Contains(list, "/") {
		if list, err = readFile(list); err != nil {
			return nil, err
		}
	}
	names, err := hostlist.Expand(list)
	slices.Sort(names)
	return slices.Compact(names), err
}

func readFile(path string) (string, error) {
	const maxBytes = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if len(content) > maxBytes {
		return "", errors.New("the file has more than 1 MiB")
	}
	return string(content), err
}
