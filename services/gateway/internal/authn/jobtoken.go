package authn

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A JobKey makes and checks the tokens of one Slurm job, with which its commands, such as scontrol requeue, call the
// API. Such a token has a member's rights at most. It lasts as long as its attempt, and no longer than the token that
// submitted the job, so a chain of jobs cannot outlast a revocation.
type JobKey string

// NewJobKey returns one for a job that is submitted with a grant.
func NewJobKey(submitter Grant) JobKey {
	return JobKey(string(IDOf(submitter.Hash)) + " " + rand.Text())
}

func (k JobKey) submitter() ID {
	id, _, _ := strings.Cut(string(k), " ")
	return ID(id)
}

// TokenOf returns the token of one attempt.
func (k JobKey) TokenOf(attempt work.AttemptID) Token {
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(attempt.String()))
	secret := base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(mac.Sum(nil))
	return Token(fmt.Sprintf("ebb_%s_%d_%d", secret, attempt.Job, attempt.Number))
}

// attempt returns the one that a job's token claims to be of.
func (t Token) attempt() (work.AttemptID, bool) {
	parts := strings.Split(string(t), "_")
	if len(parts) != 4 {
		return work.AttemptID{}, false
	}
	job, jobErr := strconv.ParseUint(parts[2], 10, 62)
	number, numberErr := strconv.Atoi(parts[3])
	return work.AttemptID{Job: work.JobID(job), Number: number}, jobErr == nil && numberErr == nil
}

// JobKeys returns the key of an attempt that has not ended, or the empty key.
type JobKeys func(context.Context, work.AttemptID) (JobKey, error)

// authenticateJob returns the grant of a job's token.
func (a *Authenticator) authenticateJob(ctx context.Context, token Token, attempt work.AttemptID) (Grant, error) {
	if err := a.catchUp(ctx); err != nil {
		return Grant{}, err
	}
	key, err := a.jobKeys(ctx, attempt)
	if err != nil {
		return Grant{}, apierror.Unavailable(err)
	}
	if key == "" || !hmac.Equal([]byte(token), []byte(key.TokenOf(attempt))) {
		return Grant{}, status.Error(codes.Unauthenticated, "the token does not belong to a running job")
	}
	grant, known := a.view.Named(key.submitter())
	if !known || !grant.InForce(time.Now()) || a.view.Suspended(grant, time.Now()) {
		return Grant{}, status.Error(codes.Unauthenticated,
			"the token that submitted this job has expired or been revoked, so the job's own token is no longer valid")
	}
	grant.Role, grant.Job = event.RoleMember, attempt.Job
	return grant, nil
}
