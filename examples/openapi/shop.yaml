openapi: 3.1.0
info: { title: Shop, version: "1" }
servers:
  - url: http://127.0.0.1:4000
paths:
  /orders:
    get:
      operationId: listOrders
      summary: Lists orders
      parameters:
        - { name: status, in: query, schema: { enum: [open, shipped, refunded] } }
      responses:
        "200": { description: The orders }
  /orders/{id}/refund:
    post:
      operationId: refundOrder
      summary: Refunds one order
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Refund" }
      responses:
        "200": { description: The refunded order }
components:
  schemas:
    Refund:
      type: object
      properties:
        reason: { type: string }
      required: [reason]
