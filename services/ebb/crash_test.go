package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
)

func (c *cluster) dial() ebbv1.EbbServiceClient {
	conn := must(client.Target{Server: c.url, Token: c.token("admin")}.Dial())
	c.t.Cleanup(func() { _ = conn.Close() })
	return ebbv1.NewEbbServiceClient(conn)
}

func (c *cluster) pid(name string) (pid int) {
	c.t.Helper()
	eventually(c.t, name+" is written", func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(c.read(name)))
		return pid != 0
	})
	return pid
}

func hasSocket(pid int) bool {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(files, func(file string) bool {
		target, _ := os.Readlink(file)
		return strings.HasPrefix(target, "socket:")
	})
}

func TestSIGKILLLosesNoAcknowledgedJobAndRunsNoneTwice(t *testing.T) {
	c := newCluster(t).start()
	const once = `echo $EBB_JOB_ID >> started; `
	survivor := c.submit("", once+"echo before; await restarted; echo after; exit 7")
	meanwhile := c.submit("", once+"await killed; echo unheard; touch ended; exit 3")
	c.awaitState(survivor, ebbv1.State_STATE_RUNNING)
	c.awaitState(meanwhile, ebbv1.State_STATE_RUNNING)
	waiter := c.spawn("wait", survivor)
	eventually(t, "ebb wait has connected", func() bool { return hasSocket(waiter.Process.Pid) })

	// Kill it in the middle of a stream of submissions, while jobs start and end.
	api := c.dial()
	var acknowledged atomic.Int32
	var requests [4][]*ebbv1.SubmitJobRequest
	var ids [4][]string
	var submitters sync.WaitGroup
	for i := range requests {
		submitters.Go(func() {
			for range 100 {
				request := &ebbv1.SubmitJobRequest{
					Command: []string{"sh", "-c", once}, WorkingDir: c.home, RequestId: rand.Text(),
				}
				requests[i] = append(requests[i], request)
				job, err := api.SubmitJob(context.Background(), request)
				if err != nil {
					return
				}
				ids[i] = append(ids[i], job.GetId())
				if acknowledged.Add(1) == 20 {
					c.up.end(syscall.SIGKILL)
				}
			}
		})
	}
	submitters.Wait()
	c.write("killed", "")
	eventually(t, "a job ends unheard", func() bool { return syscall.Access(c.path("ended"), 0) == nil })

	api = c.start().dial()
	all := []string{survivor, meanwhile}
	for i := range requests {
		for k, request := range requests[i] { // the last of each got no answer
			id := must(api.SubmitJob(t.Context(), request)).GetId()
			if k < len(ids[i]) && id != ids[i][k] {
				t.Errorf("a request that was acknowledged as job %s is now job %s", ids[i][k], id)
			}
			all = append(all, id)
		}
	}
	c.write("restarted", "")
	for _, id := range all {
		must(api.WaitJob(t.Context(), &ebbv1.WaitJobRequest{Id: id}))
	}
	if started := strings.Fields(c.read("started")); !slices.Equal(slices.Sorted(slices.Values(started)),
		slices.Sorted(slices.Values(all))) {
		t.Errorf("these jobs started: %v; want each of these once: %v", started, all)
	}
	<-waiter.done
	if waiter.ProcessState.ExitCode() != 7 || c.ebb("logs", survivor) != "before\nafter" {
		t.Errorf("ebb wait ended with %v: %s", waiter.ProcessState, waiter.said())
	}
	if job := c.job(meanwhile); job.GetExitCode() != 3 || c.ebb("logs", meanwhile) != "unheard" {
		t.Errorf("the job that ended meanwhile is %v", job)
	}
	c.stopAndAudit()
}

func TestAJobWhoseSupervisorIsKilledRunsAgainOnlyOnceItIsGone(t *testing.T) {
	c := newCluster(t).start()
	job := c.submit("", `if [ $EBB_ATTEMPT = 1 ]; then
		(await never) & echo $! > child; echo $PPID > supervisor; await never
	else ! grep -qs 'State:.[RS]' /proc/$(cat child)/status; fi`)
	c.awaitState(job, ebbv1.State_STATE_RUNNING)
	if err := syscall.Kill(c.pid("supervisor"), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	c.ebb("wait", job)
	if attempts := c.rated(job); len(attempts) != 2 || attempts[0].GetOutcome() != ebbv1.Outcome_OUTCOME_NODE_LOST {
		t.Errorf("the attempts are %v", attempts)
	}
}

func TestAJobThatKeepsKillingItsSupervisorBacksOff(t *testing.T) {
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", "jobs: {launch_backoff: 1h}"))
	job := c.submit("", "kill -9 $PPID")
	eventually(t, "it backs off", func() bool { return strings.Contains(c.job(job).GetReason(), "tries again in") })
	if attempts := c.job(job).GetAttempts(); len(attempts) != 2 {
		t.Errorf("the attempts are %v", attempts)
	}
}

func TestNothingOutlivesTheNoticeOfACancelledJob(t *testing.T) {
	c := newCluster(t).start()
	job := c.submit("--gpus 4 --notice 1s --signal USR1", `trap 'echo noticed; exit' USR1
		(setsid sh -c 'trap "" USR1; echo $$ > grandchild; while [ -e data ]; do sleep 0.1; done' &); await never`)
	grandchild := c.pid("grandchild")
	next := c.submit("--gpus 4", `! kill -0 $(cat grandchild)`)
	c.ebb("cancel", job)
	c.awaitState(job, ebbv1.State_STATE_CANCELLED)
	if syscall.Kill(grandchild, 0) == nil || !strings.Contains(c.ebb("logs", job), "noticed") {
		t.Errorf("the grandchild lives, or the notice never came: %q", c.ebb("logs", job))
	}
	c.ebb("wait", next) // it fails if it got the GPUs any sooner
}

func TestClientsCarryOnThroughARestart(t *testing.T) {
	c := newCluster(t).start()
	job := c.submit("", "echo before; await restarted; echo after")
	var followers []*daemon
	for range 6 { // the order in which things stop is a race, which one client might win
		follower := c.spawn("logs", "-f", job)
		eventually(t, "the output is being followed", func() bool {
			return strings.Contains(follower.said(), "before")
		})
		followers = append(followers, follower)
	}
	c.up.end(syscall.SIGINT)
	c.start().write("restarted", "")
	for _, follower := range followers {
		<-follower.done
		if !follower.ProcessState.Success() || !strings.HasSuffix(follower.said(), "after\n") {
			t.Errorf("ebb logs -f ended with %v: %s", follower.ProcessState, follower.said())
		}
	}
}
