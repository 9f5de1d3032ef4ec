// Package webhook is the admission webhook for the workloads that opt in to Ebb. It keeps each workload from starting
// until Ebb has placed it, and rejects workloads that Ebb could not run as requested. Every bridge process serves the
// webhook, whether or not it is the leader.
package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/kube/internal/keys"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kinds"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
	"github.com/ebb-scheduler/ebb/services/kube/internal/namespaces"
	"github.com/ebb-scheduler/ebb/services/kube/internal/workloads"
)

// maxReview is twice the largest object that an API server stores, since an update brings the old one too.
const maxReview = 8 << 20

// checkTimeout keeps a slow Ebb from failing the API server's call, which waits ten seconds by default.
const checkTimeout = 4 * time.Second

// A Webhook answers an API server's admission reviews.
type Webhook struct {
	// Bridge returns the name, which is empty until Ebb has first answered.
	Bridge        func() work.Bridge
	Ebb           ebbv1.BridgeServiceClient
	API           *kubeapi.Client
	Budgets       *namespaces.Budgets
	PriorityClass string
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review)
	if err != nil || review.Request == nil {
		http.Error(w, "expected an AdmissionReview with a request", http.StatusBadRequest)
		return
	}
	response, err := h.review(r.Context(), review.Request)
	if err != nil {
		response = &admissionv1.AdmissionResponse{Result: &metav1.Status{
			Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: err.Error(),
		}}
	}
	response.UID, review.Request, review.Response = review.Request.UID, nil, response
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // the API server fails the request if it gets no answer
}

func (h *Webhook) review(ctx context.Context, r *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	response := &admissionv1.AdmissionResponse{Allowed: true}
	kind := kinds.For(schema.GroupResource{Group: r.Resource.Group, Resource: r.Resource.Resource})
	object, old := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(r.Object.Raw); err != nil || kind == nil {
		return response, err
	}
	object.SetNamespace(r.Namespace)
	var warning string
	var err error
	if r.Operation == admissionv1.Create {
		warning, err = h.create(ctx, kind, object, userOf(r.UserInfo.Username))
	} else if err = old.UnmarshalJSON(r.OldObject.Raw); err == nil {
		warning, err = h.update(ctx, kind, object, old)
	}
	if err != nil {
		return nil, err
	}
	if warning != "" {
		response.Warnings = []string{warning}
	}
	fields := kinds.Fields(object.Object)
	response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	response.Patch, err = json.Marshal([]kinds.Fields{
		{"op": "add", "path": "/metadata/labels", "value": fields.Make("metadata", "labels")},
		{"op": "add", "path": "/metadata/annotations", "value": fields.Make("metadata", "annotations")},
		{"op": "add", "path": "/spec", "value": fields.Make("spec")},
	})
	return response, err
}

// userOf returns Ebb's name for a Kubernetes user.
func userOf(name string) string {
	if account, found := strings.CutPrefix(name, "system:serviceaccount:"); found {
		namespace, own, _ := strings.Cut(account, ":")
		name = own + "@" + namespace + ".serviceaccount"
	}
	return cmp.Or(config.UserFor(name), "unknown")
}

func (h *Webhook) create(
	ctx context.Context, kind *kinds.Kind, o *unstructured.Unstructured, user string,
) (warning string, _ error) {
	if isPart(o) {
		delete(kinds.Fields(o.Object).In("metadata", "labels"), keys.Managed)
		return "", nil
	}
	if o.GetLabels()["kueue.x-k8s.io/queue-name"] != "" {
		return "", errors.New("it also has Kueue's label queue-name, and only one of the two can schedule it")
	}
	w := workloads.Read(kind, o)
	if w.Problem != nil {
		return "", w.Problem
	}
	roles, err := h.checkRoles(ctx, kind, o)
	if err != nil {
		return "", err
	}
	id := strings.ToLower(rand.Text())
	if w.InGroup() {
		id = fmt.Sprintf("%.16x", sha256.Sum256([]byte(w.Name)))
		if err := h.checkGroup(ctx, w, id); err != nil {
			return "", err
		}
	}
	setBridgeKeys(o, map[string]string{keys.User: user})
	h.holdBack(kind, o, roles, id)
	w.User, w.UID, w.Name = user, "new", cmp.Or(w.Name, "new") // the API server has yet to choose these
	return h.checkWithEbb(ctx, w)
}

// isPart reports whether an object says that it was made by the controller of a workload. It then gets no job of its
// own, and loses the label that asks for one.
func isPart(o *unstructured.Unstructured) bool {
	owner := metav1.GetControllerOf(o)
	if owner == nil || !slices.ContainsFunc(kinds.All(), func(k *kinds.Kind) bool { return k.Name == owner.Kind }) {
		return false
	}
	return o.GetLabels()[keys.Workload] != "" ||
		kinds.Fields(o.Object).In("spec", "template", "metadata", "labels").Text(keys.Workload) != ""
}

// update lets nothing change that the workload's job was made from, or that the bridge has written.
func (h *Webhook) update(
	ctx context.Context, kind *kinds.Kind, o, old *unstructured.Unstructured,
) (warning string, _ error) {
	const again = "delete the workload and create it again"
	id := old.GetLabels()[keys.Workload]
	switch wasManaged := old.GetLabels()[keys.Managed] == "true"; {
	case wasManaged && id == "": // it is older than the webhook
		return "", nil
	case !wasManaged || o.GetLabels()[keys.Managed] != "true":
		return "", errors.New("the label " + keys.Managed + " cannot be added or removed; " + again)
	}
	setBridgeKeys(o, old.GetAnnotations())
	before, asked := workloads.Read(kind, old), workloads.Read(kind, o)
	switch {
	case asked.Problem != nil:
		return "", asked.Problem
	case !asked.SameRequest(before) || asked.Key != before.Key:
		return "", errors.New("its size and its settings for Ebb cannot be changed here; use ebb update, or " + again)
	case !kind.Controlled():
		kinds.Fields(o.Object).Make("metadata", "labels")[keys.Workload] = id
		return "", nil
	}
	roles, err := h.checkRoles(ctx, kind, o)
	if err != nil {
		return "", err
	}
	h.holdBack(kind, o, roles, id)
	suspended := before.Objects[0].Suspended
	kinds.Fields(o.Object).Make("spec").SetFlag(suspended, kind.Suspend...)
	if asked.Objects[0].Suspended != suspended {
		warning = "Ebb decides when this workload is suspended; use ebb hold, ebb requeue or ebb cancel"
	}
	return warning, nil
}

func setBridgeKeys(o *unstructured.Unstructured, values map[string]string) {
	annotations := kinds.Fields(o.Object).Make("metadata", "annotations")
	for _, key := range workloads.BridgeKeys {
		delete(annotations, key)
		if value := values[key]; value != "" {
			annotations[key] = value
		}
	}
}
