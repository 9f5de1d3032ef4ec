package main

import (
	"net/http"
	"strings"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestAJobWithNoWorkingDirectoryRunsInItsUsersHome(t *testing.T) {
	c := newCluster(t).start()
	_, body := c.request(http.MethodPost, "/v1/jobs", c.token("admin"), `{"command":["sh","-c","echo $PWD > result"]}`)
	c.ebb("wait", decode[ebbv1.Job](t, body).GetId())
	if got := c.read("result"); got != c.home+"\n" {
		t.Errorf("the result in the home is %q", got)
	}
}

func TestFollowingShowsNewOutputHoweverMuchAJobHasPrinted(t *testing.T) {
	c := newCluster(t).start()
	job := c.submit("", `head -c 50000000 /dev/zero; echo; echo still here; await finish; echo the end`)
	follower := c.spawn("logs", "-f", job)
	eventually(t, "the new line is shown", func() bool { return strings.HasSuffix(follower.said(), "still here\n") })
	if got := c.ebb("logs", "--tail", "1", job); got != "still here" {
		t.Errorf("the last line is %.80q", got)
	}
	c.write("finish", "")
	<-follower.done
	kept := c.ebb("logs", job)
	if len(kept) < 32<<20 || len(kept) > 34<<20 || !strings.Contains(kept, " bytes are left out here]\n") ||
		!strings.HasSuffix(kept, "the end") || !strings.HasSuffix(follower.said(), "the end\n") {
		t.Errorf("%d bytes are kept, which end in %q", len(kept), kept[max(0, len(kept)-80):])
	}
}
