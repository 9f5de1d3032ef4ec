package show

import (
	"fmt"
	"io"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Story writes a sentence on each line, with the position and the time of each episode's first.
func Story(w io.Writer, story *ebbv1.Story) error {
	var rows [][]string
	for _, episode := range story.GetEpisodes() {
		position, at := fmt.Sprint(episode.GetPosition()), clock(episode.GetTime())
		for _, sentence := range episode.GetSentences() {
			rows, position, at = append(rows, []string{position, at, sentence}), "", ""
		}
	}
	if more := story.GetOmittedEpisodes(); more > 0 {
		rows = append(rows, []string{
			"", "", fmt.Sprintf("%d more entries are not shown. To see them, ask for the story of one attempt.", more),
		})
	}
	return Table(w, rows)
}

// ClusterState writes a table for each part of a cluster as it stood.
func ClusterState(w io.Writer, s *ebbv1.ClusterState) error {
	at := s.GetTime().AsTime()
	pools := codec.Each(s.GetPools(), func(p *ebbv1.PoolSnapshot) []string {
		return []string{
			work.Pool(p.GetPool()).String(), number(p.GetCapacityGpus()), number(p.GetOwnerGpus()),
			number(p.GetSpotGpus()), pastQuota(p.GetQuota(), at),
		}
	})
	nodes := codec.Each(s.GetNodes(), func(n *ebbv1.NodeSnapshot) []string {
		state := Word(n.GetState())
		if n.GetDraining() {
			state += ", draining"
		}
		return []string{
			n.GetName(), work.Pool(n.GetPool()).String(), state, number(n.GetGpus()), number(n.GetFreeGpus()),
			n.GetReason(),
		}
	})
	queue := codec.Each(s.GetQueue(), pastJob)
	if more := s.GetOmittedQueue(); more > 0 {
		queue = append(queue, []string{fmt.Sprintf("and %d more", more)})
	}
	const job = "\tNAME\tBUDGET\tUSER\tCLASS\tGPUS\tSTATE\tSINCE\t"
	_, err := fmt.Fprintf(w, "At %s, after position %d: config revision %d, policy %s\n",
		clock(s.GetTime()), s.GetPosition(), s.GetConfigRevision(), Text(s.GetPolicy()))
	for _, part := range []struct {
		header, none string
		rows         [][]string
	}{
		{"POOL\tGPUS\tOWNERS\tSPOT\tQUOTA", "There was no pool.", pools},
		{"NODE\tPOOL\tSTATE\tGPUS\tFREE\tREASON", "There was no node.", nodes},
		{"ATTEMPT" + job + "NODES\tREASON", "Nothing ran.", codec.Each(s.GetRunning(), pastJob)},
		{"HOLD FOR" + job + "NODES", "There was no hold.", codec.Each(s.GetHolds(), pastJob)},
		{"QUEUED" + job + "PLANNED ON", "The queue was empty.", queue},
	} {
		table := append([][]string{nil, strings.Split(part.header, "\t")}, part.rows...)
		if len(part.rows) == 0 {
			table[1] = []string{part.none}
		}
		if err == nil {
			err = Table(w, table)
		}
	}
	return err
}

func pastJob(j *ebbv1.JobSnapshot) []string {
	id := j.GetId()
	if j.GetAttempt() > 0 {
		id = fmt.Sprint(id, ".", j.GetAttempt())
	}
	return []string{
		id, shorten(j.GetName(), 30), j.GetBudget(), j.GetUser(), Word(j.GetClass()), number(j.GetGpus()),
		Word(j.GetState()),
		clock(j.GetSinceTime()), shorten(strings.Join(j.GetNodes(), ","), 60), j.GetReason(),
	}
}

func pastQuota(published *ebbv1.QuotaPublished, at time.Time) string {
	decoded, _ := codec.DecodeEvent(&ebbv1.Event{Kind: &ebbv1.Event_QuotaPublished{QuotaPublished: published}})
	q, _ := decoded.(event.QuotaPublished)
	if q.Revision == 0 {
		return "none yet"
	}
	text := fmt.Sprintf("revision %d: %s", q.Revision, strings.Join(codec.Each(q.Allowances, allowance), ", "))
	if q.Expired(at) {
		text += " (expired)"
	}
	return text
}
