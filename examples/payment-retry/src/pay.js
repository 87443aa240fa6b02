const { randomUUID } = require("node:crypto");

/** Charge an order, trying again when the gateway times out. */
async function pay(gateway, order, attempts = 3) {
  const request = () => ({ cents: order.cents, idempotencyKey: randomUUID() });
  for (let attempt = 1; ; attempt++) {
    try {
      return await gateway.charge(request());
    } catch (error) {
      if (error.code !== "ETIMEDOUT" || attempt >= attempts) throw error;
    }
  }
}

module.exports = { pay };
