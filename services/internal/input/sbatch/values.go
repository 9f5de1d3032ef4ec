package sbatch

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

var timeFormat = regexp.MustCompile(`^(?:(\d{1,4})-)?(\d{1,6}(?::\d{1,6}){0,2})$`)

func (r *reader) timeLimit(text string) error {
	r.Request.TimeLimit = nil
	if slices.Contains([]string{"UNLIMITED", "INFINITE", "-1"}, strings.ToUpper(text)) {
		return nil
	}
	match := timeFormat.FindStringSubmatch(text)
	if match == nil {
		return errors.New("expected MINUTES, M:S, H:M:S, DAYS-H, DAYS-H:M or DAYS-H:M:S")
	}
	parts, units := strings.Split(match[2], ":"), []time.Duration{time.Hour, time.Minute, time.Second}
	if match[1] == "" && len(parts) < len(units) {
		units = units[1:]
	}
	limit := time.Duration(digits(match[1])) * 24 * time.Hour
	for i, part := range parts {
		limit += time.Duration(digits(part)) * units[i]
	}
	if limit > 0 { // Slurm rounds up to a minute
		r.Request.TimeLimit = durationpb.New((limit + time.Minute - 1).Truncate(time.Minute))
	}
	return nil
}

// digits reads what a pattern has matched as a few digits, or as none.
func digits(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

var (
	signalFormat = regexp.MustCompile(`^(?:[BR]{1,2}:)?(?:SIG)?([A-Z0-9]+)(?:@(\d{1,5}))?$`)
	linuxSignals = map[string]string{"1": "HUP", "2": "INT", "3": "QUIT", "10": "USR1", "12": "USR2", "15": "TERM"}
)

func (r *reader) signal(text string) error {
	match := signalFormat.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return errors.New("expected a signal and seconds, such as B:USR1@120")
	}
	r.Request.Signal = cmp.Or(linuxSignals[match[1]], match[1])
	r.Request.Notice = durationpb.New(time.Duration(digits(cmp.Or(match[2], "60"))) * time.Second)
	return nil
}

var (
	jobID      = regexp.MustCompile(`^\d+(_\d+)?$`)
	conditions = map[string]ebbv1.Condition{
		"after":      ebbv1.Condition_CONDITION_STARTED,
		"afterany":   ebbv1.Condition_CONDITION_ENDED,
		"afterok":    ebbv1.Condition_CONDITION_SUCCEEDED,
		"afternotok": ebbv1.Condition_CONDITION_FAILED,
	}
)

func (r *reader) dependency(text string) error {
	r.Request.Dependencies = nil
	for item := range strings.SplitSeq(text, ",") {
		if jobID.MatchString(item) {
			item = "afterany:" + item
		}
		kind, ids, _ := strings.Cut(item, ":")
		for id := range strings.SplitSeq(ids, ":") {
			condition, known := conditions[strings.ToLower(kind)]
			if !known || !jobID.MatchString(id) {
				return errors.New(
					"cannot be honoured: expected after, afterany, afterok or afternotok with jobs' ids, and no ? or +; or use --after")
			}
			r.Request.Dependencies = append(r.Request.Dependencies, &ebbv1.Dependency{JobId: id, Condition: condition})
		}
	}
	return nil
}

func (r *reader) export(text string) error {
	r.ExportAll, r.Export = false, nil
	for item := range strings.SplitSeq(text, ",") {
		switch strings.ToUpper(item) {
		case "ALL":
			r.ExportAll = true
		case "NONE", "NIL", "":
		default:
			r.Export = append(r.Export, item)
		}
	}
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
	if !strings.EqualFold(text, "append") {
		r.ignore("the file of --output is always appended to")
	}
	return nil
}

// image reads Pyxis's form, in which # follows the registry.
func (r *reader) image(text string) error {
	if strings.HasSuffix(text, ".sqsh") || strings.IndexAny(text, "./") == 0 {
		return errors.New("cannot be honoured: an image must come from a registry; use --image")
	}
	r.Request.Image = strings.Replace(strings.TrimPrefix(text, "docker://"), "#", "/", 1)
	return nil
}
