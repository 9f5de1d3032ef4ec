package delivery_test

import (
	"strings"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
)

func (r *rig) removeStripe() error {
	remove := &busv1.Command_DeleteDestination{DeleteDestination: &ebbv1.DeleteDestinationRequest{Name: "stripe"}}
	_, err := bus.Delivery.Call(r.Context(), natsadapter.Caller(r.conn), &busv1.Command{Kind: remove})
	return err
}

func TestADestinationIsRemovedOnlyOnceItsChargesAreSent(t *testing.T) {
	r := newRig(t, 0)
	r.addStripe(stripeKey)
	r.commit(charge(1, 1), charge(2, 2)) // the second organization has no customer
	r.settle("stripe", 1, 1)
	r.call(&busv1.Command{Kind: &busv1.Command_SwitchDeliveries{SwitchDeliveries: false}})
	r.stop() // so that no courier is left from before the pause
	r.start()
	r.commit(charge(3, 1), charge(4, 1))
	if err := r.removeStripe(); err == nil || !strings.Contains(err.Error(), "2 waiting and 1 failed") {
		t.Fatalf("the removal gave %v", err)
	}

	r.update(&ebbv1.UpdateDestinationRequest{Name: "stripe", Customers: map[string]string{"speech": "cus_2"}})
	r.call(&busv1.Command{Kind: &busv1.Command_SwitchDeliveries{SwitchDeliveries: true}})
	r.resend(false)
	r.settle("stripe", 4, 0)
	if err := r.removeStripe(); err != nil {
		t.Errorf("the removal gave %v after everything was sent", err)
	}
	r.billedOnce(1, 2, 3, 4)
}
