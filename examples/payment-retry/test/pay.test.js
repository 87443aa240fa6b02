const assert = require("node:assert/strict");
const { test } = require("node:test");
const { pay } = require("../src/pay.js");

/** Charges once for each key, and loses its first few replies after taking the money. */
function gatewayThatLoses(replies) {
  const charges = new Map();
  return {
    charges,
    async charge({ cents, idempotencyKey }) {
      if (!charges.has(idempotencyKey)) charges.set(idempotencyKey, { cents });
      if (replies-- > 0) throw Object.assign(new Error("no reply"), { code: "ETIMEDOUT" });
      return charges.get(idempotencyKey);
    },
  };
}

test("a lost reply does not charge twice", async () => {
  const gateway = gatewayThatLoses(2);
  await pay(gateway, { cents: 4200 });
  assert.equal(gateway.charges.size, 1);
});

test("two payments of the same amount are both charged", async () => {
  const gateway = gatewayThatLoses(0);
  await pay(gateway, { cents: 4200 });
  await pay(gateway, { cents: 4200 });
  assert.equal(gateway.charges.size, 2);
});

test("it gives up after the last attempt", async () => {
  await assert.rejects(pay(gatewayThatLoses(3), { cents: 4200 }), { code: "ETIMEDOUT" });
});
