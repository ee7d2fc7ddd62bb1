# Model-written queries for examples/support-replies. The negatives are near misses.
positive:
  - A customer says her bike arrived scratched. Answer her in two sentences.
  - Write a short reply to a customer who wants a refund for a helmet.
  - A buyer asks where his order of tyres is. Reply briefly.
  - Answer this complaint briefly. "My repair took three weeks."
  - Someone was charged twice for a bell. Draft a short answer.
negative:
  - In one sentence, how do I patch a bicycle tube?
  - Define the word refund in one line.
  - Give one name for a new bicycle shop.
  - Translate the word customer into French.
  - In one sentence, who invented the bicycle?
