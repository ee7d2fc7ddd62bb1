# Model-written queries for examples/support-replies. The negatives are near misses.
positive:
  - A customer says her bike arrived scratched. Answer her in two sentences.
  - Write a short reply to a customer who wants a refund for a helmet.
  - A buyer asks where his order of tyres is. Reply briefly.
  - Answer this complaint briefly. "My repair took three weeks."
  - Someone was charged twice for a bell. Draft a short answer.
  - Briefly tell a customer that her saddle will be delivered late.
  - A customer got the wrong size of frame. Write back in two lines.
  - Reply briefly to a man who wants his money back for a broken pump.
negative:
  - In one sentence, how do I patch a bicycle tube?
  - Define the word refund in one line.
  - Give one name for a new bicycle shop.
  - Translate the word customer into French.
  - In one sentence, who invented the bicycle?
  - What is 15 percent of 80 euros? Give the number alone.
  - Write a one-line SQL query that counts deliveries.
  - Write a one-line complaint to my landlord about the heating.
