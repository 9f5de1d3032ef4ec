package main

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// longestPause returns the longest time between two lines of a file that holds Unix times.
func (c *cluster) longestPause(name string) (longest time.Duration) {
	times := strings.Fields(c.read(name))
	for i := 1; i < len(times); i++ {
		longest = max(longest, time.Duration(must(strconv.Atoi(times[i]))-must(strconv.Atoi(times[i-1])))*time.Second)
	}
	return longest
}

func TestAnOutageCostsAJobNoWork(t *testing.T) {
	t.Parallel()
	const lease, outage = 5 * time.Second, 15 * time.Second
	for name, signal := range map[string]syscall.Signal{"clean stop": syscall.SIGTERM, "crash": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			// At this price, a job of 4 GPUs pays 1 for each second.
			const config = "nodes: {lease: %s}\njobs: {notice: 0s}\n" +
				"prices: {currency: EUR, rates: [{class: budgeted, per_gpu_hour: 900}]}"
			c.start("--config", c.write("cluster.yaml", fmt.Sprintf(config, lease)))
			c.joinFar(append(asOurselves(), "--fake-gpus", "4")...)
			const script = `until [ -e finish ]; do [ -e data ] || exit 99; date +%s >> ticks$EBB_JOB_ID; sleep 0.2; done`
			far := c.submit("--gpus 4 --node-label node=far", script)
			c.awaitState(far, ebbv1.State_STATE_RUNNING)
			own := c.submit("--gpus 4", script)
			c.awaitState(own, ebbv1.State_STATE_RUNNING)

			c.up.end(signal)
			time.Sleep(outage)
			c.start()
			for _, id := range []string{far, own} {
				ticks := c.read("ticks" + id)
				eventually(t, "job "+id+" runs", func() bool { return c.read("ticks"+id) != ticks })
			}
			c.write("finish", "")
			for _, id := range []string{far, own} {
				c.ebb("wait", id)
				attempts, pause := c.rated(id), c.longestPause("ticks"+id)
				a := attempts[0]
				frozen, charged := a.GetInterrupted().AsDuration(), time.Duration(a.GetChargeMicros())*time.Microsecond
				ran := a.GetEndTime().AsTime().Sub(a.GetStartTime().AsTime()) - frozen
				t.Logf("job %s paused for %s, was frozen for %s, ran for %s and paid for %s",
					id, pause, frozen, ran, charged)
				switch {
				case len(attempts) != 1 || (charged-ran).Abs() > 2*time.Second:
					t.Errorf("the attempts of job %s are %v", id, attempts)
				case signal == syscall.SIGTERM && (frozen != 0 || pause > lease):
					t.Errorf("job %s paused although the control plane stopped cleanly", id)
				case signal == syscall.SIGKILL &&
					(frozen < outage-lease-time.Second || (frozen-pause).Abs() > 3*time.Second):
					t.Errorf("job %s was not frozen from the end of its lease until the end of the outage", id)
				}
			}
			c.stopAndAudit()
		})
	}
}

func TestAChildDoesNotRunBesideTheNextAttemptWhileItsAgentIsStopped(t *testing.T) {
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", "nodes: {lease: 5s}\njobs: {notice: 0s}"))
	blocker := c.submit("--gpus 4", "await unblock")
	c.awaitState(blocker, ebbv1.State_STATE_RUNNING)
	agent := c.joinFar(append(asOurselves(), "--fake-gpus", "1")...)
	job := c.submit("--gpus 1", `if [ $EBB_ATTEMPT = 1 ]; then
		setsid sh -c 'while [ -e data ]; do sleep 0.05; done' & echo $! > child; echo $PPID > supervisor; await never
	else ! grep -qs 'State:.[RS]' /proc/$(cat child)/status; fi`)
	c.awaitState(job, ebbv1.State_STATE_RUNNING)
	supervisor := c.pid("supervisor")
	must(0, agent.Process.Signal(syscall.SIGSTOP))
	defer agent.Process.Signal(syscall.SIGCONT) //nolint:errcheck // only so that it can be ended
	must(0, syscall.Kill(supervisor, syscall.SIGKILL))
	c.write("unblock", "")
	c.ebb("wait", job)
}
