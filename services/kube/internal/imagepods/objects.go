// Package imagepods builds the Kubernetes objects for an attempt of a job that has a container image. They are a Secret
// for the job's variables and script, a headless Service through which its workers find each other, and a pod for each
// worker.
package imagepods

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec/workerenv"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/internal/keys"
	"github.com/ebb-scheduler/ebb/services/kube/internal/orders"
)

// Where a worker finds what Ebb gives it.
const (
	filesDir       = "/run/ebb/files"
	scratchDir     = "/run/ebb/scratch"
	checkpointFile = "/run/ebb/checkpoint"

	programKey, scriptKey = "ebb", "script"
)

// meetingPort is torchrun's usual one. Every pod has an address of its own, so no two gangs compete for it.
const meetingPort = 29500

// Name returns that of an attempt's Secret and Service.
func Name(a work.AttemptID) string { return fmt.Sprintf("ebb-%d-%d", a.Job, a.Number) }

// PodName returns that of a worker's pod. It is always the same, so that no worker can have two.
func PodName(w work.WorkerID) string { return fmt.Sprintf("%s-%d", Name(w.Attempt), w.Rank) }

// AttemptOf returns the attempt that an object was made for.
func AttemptOf(o metav1.Object) (a work.AttemptID) {
	if _, err := fmt.Sscanf(o.GetLabels()[keys.Attempt], "%d.%d", &a.Job, &a.Number); err != nil {
		return work.AttemptID{}
	}
	return a
}

// A Launch is an attempt whose objects are to be made.
type Launch struct {
	Namespace, PriorityClass string
	Job                      *orders.Job
	Template                 *corev1.PodTemplateSpec
}

func (l *Launch) metadata(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: l.Namespace, Name: name, Labels: map[string]string{keys.Attempt: l.Job.Order.Attempt.String()},
	}
}

// variableKeys returns the Secret's key for each of the job's own variables, since not every name is a valid key.
func (l *Launch) variableKeys() map[string]string {
	secretKeys := map[string]string{}
	for i, name := range slices.Sorted(maps.Keys(l.Job.First().GetEnv())) {
		secretKeys[name] = fmt.Sprint("variable-", i)
	}
	return secretKeys
}

// Secret returns the attempt's. No pod of the attempt can start without it.
func (l *Launch) Secret() *corev1.Secret {
	order := l.Job.First()
	secret := &corev1.Secret{
		ObjectMeta: l.metadata(Name(l.Job.Order.Attempt)), Immutable: new(true),
		Data: map[string][]byte{programKey: []byte(workerenv.ReportScript), scriptKey: []byte(order.GetScript().GetText())},
	}
	for name, key := range l.variableKeys() {
		secret.Data[key] = []byte(order.GetEnv()[name])
	}
	return secret
}

// Service returns the attempt's, which Kubernetes deletes with the Secret.
func (l *Launch) Service(secret types.UID) *corev1.Service {
	service := &corev1.Service{ObjectMeta: l.metadata(Name(l.Job.Order.Attempt))}
	service.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: service.Name, UID: secret}}
	service.Spec = corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: service.Labels, PublishNotReadyAddresses: true,
	}
	return service
}

// orderOf returns a worker's order as an agent would get it.
func (l *Launch) orderOf(rank int) *ebbv1.WorkerOrder {
	order := proto.CloneOf(l.Job.GetWorkers()[rank].GetOrder())
	order.Env, order.Script, order.Port = l.Job.First().GetEnv(), l.Job.First().GetScript(), meetingPort
	for peer := range l.Job.Order.Nodes {
		address := fmt.Sprintf("%s.%s.%s.svc",
			PodName(work.WorkerID{Attempt: l.Job.Order.Attempt, Rank: peer}), Name(l.Job.Order.Attempt), l.Namespace)
		order.Gang = append(order.Gang, &ebbv1.GangNode{Address: address, Workers: 1})
	}
	return order
}
